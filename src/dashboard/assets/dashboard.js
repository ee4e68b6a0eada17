// Keeps a page with a `data-live` element current. Only the parts that changed are replaced, so typing survives.

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
/** @param {Document} page */
const partsOf = (page) => all("main > *", page);
/** @param {ParentNode} within */
const treeIn = (within) => all("[data-decides]", within)[0]?.dataset.decides;

let shown = partsOf(document).map((part) => part.outerHTML);
let reviewed = treeIn(document);

/** @type {(id: string, state: { hidden: boolean }) => void} */
const setBanner = (id, { hidden }) => void document.getElementById(id)?.toggleAttribute("hidden", hidden);

/**
 * Swaps one part of the page, keeping what is open and what has the focus.
 * @type {(old: Element, part: Element) => void}
 */
function replace(old, part) {
  for (const details of all("details[id]", part)) {
    details.toggleAttribute("open", (document.getElementById(details.id) ?? details).hasAttribute("open"));
  }
  const FOCUSABLE = "a, button, input, summary, [tabindex]";
  const focused = all(FOCUSABLE, old).indexOf(/** @type {HTMLElement} */ (document.activeElement));
  old.replaceWith(part);
  all(FOCUSABLE, part)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  if (response.redirected) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // If the run is now held on another tree, show a banner rather than swap the diff under the Accept button.
  const tree = treeIn(page);
  if (tree && reviewed && tree !== reviewed) return setBanner("moved", { hidden: false });
  reviewed ??= tree;
  const [olds, parts] = [partsOf(document), partsOf(page)];
  const fresh = parts.map((part) => part.outerHTML);
  if (parts.length !== shown.length) all("main")[0]?.replaceChildren(...parts);
  else for (const [at, part] of parts.entries()) if (olds[at] && fresh[at] !== shown[at]) replace(olds[at], part);
  shown = fresh;
}

const pollInterval = () => Number(all("main [data-live]")[0]?.dataset.live);

while (pollInterval()) {
  await new Promise((resolve) => setTimeout(resolve, pollInterval()));
  if (document.hidden) continue;
  // A failed refresh shows the offline banner and polling goes on, since the server may only be restarting.
  await refresh().then(
    () => setBanner("offline", { hidden: true }),
    () => setBanner("offline", { hidden: false }),
  );
}
