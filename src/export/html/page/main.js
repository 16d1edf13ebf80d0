// Builds the page from its data.

function followTheme() {
  const button = find("#theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const choose = (isDark) => {
    button.textContent = isDark ? "Light theme" : "Dark theme";
    setTheme(isDark ? "dark" : "light");
  };
  button.addEventListener("click", () => choose(document.documentElement.dataset.theme !== "dark"));
  system.addEventListener("change", () => choose(system.matches));
  choose(system.matches);
}

function main() {
  const data = JSON.parse(find("#data").textContent);
  followTheme();
  showJob(data);
  showFindings(data);
  showLosses(data);
  showFlames(data);
  showHang(data);
  showWarnings(data);
  showHeat(data, showTimeline(data));
  showBandwidth(data);
  showOverlap(data);
  requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
}

main();
