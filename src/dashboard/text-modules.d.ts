/** The files in `assets` are imported as text: see `rules` in wrangler.toml, and scripts/assets-as-text.mjs. */
declare module "*.css" {
  const text: string;
  export default text;
}
declare module "*.svg" {
  const text: string;
  export default text;
}
declare module "*/dashboard.js" {
  const text: string;
  export default text;
}
