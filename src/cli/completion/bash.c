/* bash.c - completion that works with and without the bash-completion package. */
#include "cli/completion/shells.h"

/* Bash splits words at = and :, so those after an option are stepped over. */
static const char driver[] =
	"_ringside() {\n"
	"	local word=$2 verb=${COMP_WORDS[1]} kind choices options= at=2 ended= value=\n"
	"	if ((COMP_CWORD == 1)); then\n"
	"		_ringside_takes help && choices+=' help' options='--help --version'\n"
	"	else\n"
	"		_ringside_takes \"$verb\" || return\n"
	"	fi\n"
	"	for ((; at < COMP_CWORD; at++)); do\n"
	"		if [[ ${COMP_WORDS[at]} == [=:] ]]; then\n"
	"			[[ $value ]] || ((at++))\n"
	"		elif [[ $value ]]; then\n"
	"			value=\n"
	"		elif [[ ! $ended && ${COMP_WORDS[at]} == -- ]]; then\n"
	"			ended=1\n"
	"		elif [[ ! $ended && ${COMP_WORDS[at]} == -?* ]]; then\n"
	"			(_ringside_takes \"$verb ${COMP_WORDS[at]}\") && "
	"value=${COMP_WORDS[at]}\n"
	"		elif [[ $kind == command ]]; then\n"
	"			declare -F _command_offset >/dev/null && _command_offset $at && "
	"return\n"
	"			kind=file ended=1\n"
	"		fi\n"
	"	done\n"
	"	if [[ $value ]]; then\n"
	"		_ringside_takes \"$verb $value\"\n"
	"	elif [[ ! $ended && ($word == -* || $kind == none) ]]; then\n"
	"		kind=choice choices=$options\n"
	"	fi\n"
	"	case $kind in\n"
	"	choice) mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\") ;;\n"
	"	command) compopt -o default && mapfile -t COMPREPLY < <(compgen -c -- \"$word\") "
	";;\n"
	"	folder) compopt -o dirnames ;;\n"
	"	file) compopt -o default -o bashdefault ;;\n"
	"	esac\n"
	"}\n\n"
	"complete -F _ringside ringside\n";

static void print_kind(enum rs_word word, const char *choices)
{
	static const char *const kinds[] = {
		[RS_WORD_NONE] = "none", [RS_WORD_TEXT] = "text",     [RS_WORD_CHOICE] = "choice",
		[RS_WORD_FILE] = "file", [RS_WORD_FOLDER] = "folder", [RS_WORD_COMMAND] = "command",
	};

	printf(") kind=%s", kinds[word]);
	if (word != RS_WORD_CHOICE)
		return;
	fputs(" choices='", stdout);
	rs_print_choices(choices);
	putchar('\'');
}

static void print_cases(const struct rs_verb *verb)
{
	printf("\t%s", verb->name);
	print_kind(rs_word_of_operand(verb), verb->usage);
	fputs(" options='", stdout);
	RS_EACH_OPTION(option, verb)
		printf(" --%s", option->name);
	puts("' ;;");
	RS_EACH_OPTION(option, verb) {
		if (!option->value)
			continue;
		printf("\t'%s --%s'", verb->name, option->name);
		if (option->letter)
			printf(" | '%s -%c'", verb->name, option->letter);
		print_kind(rs_word_of_option(option), option->choices);
		puts(" ;;");
	}
}

void rs_complete_bash(void)
{
	puts("# Says what follows a verb or an option. Fails for a switch.\n"
	     "_ringside_takes() {\n\tcase $1 in");
	RS_EACH_VERB(verb)
		print_cases(verb);
	fputs("\thelp) kind=choice choices='", stdout);
	RS_EACH_VERB(verb)
		printf(" %s", verb->name);
	puts("' ;;\n\t*) return 1 ;;\n\tesac\n}\n");
	fputs(driver, stdout);
}
