// All that a person has chosen is in the address, so it can be bookmarked, sent to a colleague, and undone with Back.

export const chosen = () => new URLSearchParams(location.hash.slice(1));

export const picked = (...keys) => Object.fromEntries(keys.map((key) => [key, chosen().get(key)]));

/** A list gives its key several times. An empty value gives none. */
export function query(choices) {
  const pairs = Object.entries(choices).flatMap(([key, values]) => [values].flat().map((value) => [key, value]));
  return new URLSearchParams(pairs.filter(([, value]) => value || value === 0));
}

export const hash = (choices) => `#${query(choices)}`;

/** The present address with these changes. */
export function hashWith(changes) {
  const present = chosen();
  return hash({ ...Object.fromEntries([...present.keys()].map((key) => [key, present.getAll(key)])), ...changes });
}

export function choose(changes) {
  location.hash = hashWith(changes);
}

/** Keeps a search box and the address alike, without a step in the history for each letter. */
export function bindSearch(input, resets) {
  const follow = () => {
    const search = chosen().get("search") ?? "";
    if (input.value !== search) input.value = search;
  };
  input.addEventListener("input", () => {
    history.replaceState(null, "", hashWith({ search: input.value, ...resets }));
    dispatchEvent(new HashChangeEvent("hashchange"));
  });
  addEventListener("hashchange", follow);
  follow();
}
