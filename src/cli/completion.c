/* completion.c - `ringside completion`. */
#include "cli/completion/shells.h"

static int run(const struct rs_arguments *arguments)
{
	const char *shell = arguments->operands[0];

	if (strcmp(shell, "bash") == 0)
		rs_complete_bash();
	else if (strcmp(shell, "zsh") == 0)
		rs_complete_zsh();
	else
		rs_complete_fish();
	return 0;
}

static const struct rs_example examples[] = {
	{ "source <(ringside completion bash)", "In ~/.bashrc" },
	{ "source <(ringside completion zsh)", "In ~/.zshrc, after compinit" },
	{ "ringside completion fish | source", "In ~/.config/fish/config.fish" },
	{ 0 },
};

const struct rs_verb rs_verb_completion = {
	.name = "completion",
	.summary = "Print a script that completes verbs and options in a shell",
	.usage = "bash|zsh|fish",
	.examples = examples,
	.operands = RS_OPERANDS_CHOICE,
	.run = run,
};
