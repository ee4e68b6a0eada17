/** A package's name resolves from the module that imports it, which is why this one is here. */
export const load = (name) => import(name);
