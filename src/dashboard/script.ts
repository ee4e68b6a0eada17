/** Keeps a page with a `data-live` element current. Only the parts that changed are replaced, so typing survives. */
export const SCRIPT = `
const main = document.querySelector("main");
let shown = [...main.children].map((part) => part.outerHTML);
const treeIn = (part) => part.querySelector("[data-decides]")?.dataset.decides;
let reviewed = treeIn(main);

function replace(old, part) {
  for (const details of part.querySelectorAll("details[id]")) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  const focusable = (within) => [...within.querySelectorAll("a, button, input, summary, [tabindex]")];
  const focused = focusable(old).indexOf(document.activeElement);
  old.replaceWith(part);
  focusable(part)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  if (response.redirected) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const parts = [...new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main").children];
  // Whoever has read one tree's diff must not be handed the buttons for another.
  const tree = treeIn(parts[0]);
  if (tree && reviewed && tree !== reviewed) return void (document.getElementById("moved").hidden = false);
  reviewed ??= tree;
  const fresh = parts.map((part) => part.outerHTML);
  if (parts.length !== shown.length) main.replaceChildren(...parts);
  else for (const [at, part] of parts.entries()) if (fresh[at] !== shown[at]) replace(main.children[at], part);
  shown = fresh;
}

for (let live; (live = main.querySelector("[data-live]")); ) {
  await new Promise((resolve) => setTimeout(resolve, Number(live.dataset.live)));
  // A server that is restarting is asked again on the next turn.
  if (!document.hidden) document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
}
`;
