// Talking to the app. Every address carries the token that this page was opened with.

const token = new URLSearchParams(location.search).get("token");

const SILENT = "textimate is not answering, so that did not go through. Is it still running?";

export const address = (path, query = {}) => `/api/${path}?${new URLSearchParams({ ...query, token })}`;

export async function ask(method, path, body, query) {
  const isFile = body instanceof Blob;
  const response = await fetch(address(path, query), {
    method,
    body: isFile ? body : JSON.stringify(body),
    headers: isFile ? {} : { "Content-Type": "application/json" },
  }).catch(() => {
    throw new Error(SILENT);
  });
  if (!response.ok) throw new Error((await response.json()).problem ?? response.statusText);
  return response;
}

export const api = async (...request) => (await ask(...request)).json();

export const get = (path) => api("GET", path);

// By way of fetch, so that a refusal appears on the page and not in a downloaded file.
export async function download(path, query, name) {
  const href = URL.createObjectURL(await (await ask("GET", path, undefined, query)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
