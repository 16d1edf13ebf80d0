// The words at the top: the job, what was found, and what is doubtful.

function showJob({ job }) {
  const counted = (count, noun) => count > 0 && [whole(count), plural(count, noun)];
  const facts = [
    counted(job.ranks, "rank"),
    counted(job.hosts, "host"),
    counted(job.ops, "operation"),
    counted(job.steps, job.stepsAreInferred ? "inferred step" : "step"),
    job.stepTime > 0 && [duration(job.stepTime), "a step"],
    job.length > 0 && [duration(job.length), "in all"],
  ];
  document.title = `${job.title} · Ringside`;
  find("#title").textContent = job.title;
  find("#facts").append(...facts.filter(Boolean)
    .map(([value, noun]) => element("li", "", element("b", "", value), ` ${noun}`)));
  const origin = job.origin && wallClock(job.origin, 0);
  find("footer").textContent = `Ringside ${job.version}.${origin ? ` Times count from ${origin}.` : ""}`;
}

function chooseBadge({ diagnosis, stragglers, findings, losses }) {
  if (diagnosis.isFault) return `Verdict: ${diagnosis.verdict}`;
  if (stragglers.some(({ cause }) => cause !== "network")) return plural(stragglers.length, "Slow rank");
  if (stragglers.length) return "Slow network";
  if (losses.some(({ fault }) => fault)) return "Lost time";
  return findings.length ? "Findings" : `Verdict: ${diagnosis.verdict}`;
}

function describeScope({ job, diagnosis }) {
  return [
    job.isLong && "The heat map and the timeline have only the end; `--steps` or `--from` shows another part.",
    job.window && `Narrowed by \`${job.window}\`.${diagnosis.isFault ? " The verdict is of the whole attempt." : ""}`,
    job.attempt > 0 && `The heat map and the timeline are of attempt ${job.attempt}; \`--attempt\` chooses another.`,
  ].filter(Boolean);
}

// A fault outranks slowness, which then becomes an aside.
function arrangeFindings({ diagnosis, findings }) {
  const { isFault, verdict, answer } = diagnosis;
  const [first, ...others] = isFault || !findings.length ? [answer ?? ""] : findings;
  const [lead, ...rest] = first.split(/(?<=\.) (?=[A-Z])/);
  return {
    lead,
    sequels: others.length > 1 ? [rest.join(" "), ...others] : [[...rest, ...others].join(" ")],
    aside: findings.length > 0
      && (isFault ? `While it ran: ${findings.join(" ")}` : verdict === "interrupted" && answer),
  };
}

function showFindings(data) {
  const { lead, sequels, aside } = arrangeFindings(data);
  const paragraphs = (className, texts) => texts.filter(Boolean).map((text) => element("p", className, ...prose(text)));
  const section = find("#findings");
  section.classList.toggle("alert", data.diagnosis.isFault || data.losses.some(({ fault }) => fault));
  section.append(element("p", "badge", chooseBadge(data)), ...paragraphs("lead", [lead]),
    ...paragraphs("sequel", sequels), ...paragraphs("aside", [aside, ...describeScope(data)]));
}

function showWarnings({ warnings, warningCount }) {
  const MOST_OPEN = 3;
  const box = find("#warnings");
  const items = warnings.map(({ code, message }) => element("li", "", element("code", "", code), " ", ...prose(message)));
  if (warningCount > warnings.length) {
    items.push(element("li", "aside", ...prose(`${whole(warningCount - warnings.length)} more are in \`ringside report\`.`)));
  }
  box.hidden = !warningCount;
  box.open = warningCount <= MOST_OPEN;
  box.append(element("summary", "", `${whole(warningCount)} ${plural(warningCount, "warning")}`,
    element("span", "", [...new Set(warnings.map(({ code }) => code))].join(", "))),
    element("ul", "", ...items));
}
