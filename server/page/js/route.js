// The address after # says what is shown.

/** @typedef {{session: string, inspect?: boolean, turn?: number}} Route turn is the seq of an event */

/** @returns {Route} */
export function route() {
  const params = new URLSearchParams(location.hash.slice(1));
  const session = params.get("session") ?? "";
  return { session, inspect: session !== "" && params.get("view") === "inspect", turn: Number(params.get("turn")) || 0 };
}

/** @param {Route} to */
export const href = ({ session, inspect, turn }) =>
  `#session=${encodeURIComponent(session)}${inspect ? "&view=inspect" : ""}${turn ? `&turn=${turn}` : ""}`;
