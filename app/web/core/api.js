// Calls the service. The key goes in a header, and never into a URL.

let authorization = {};
let renewKey;

class HttpError extends Error {
  constructor(status, message = `The service answered with error ${status}.`) {
    super(message);
    this.status = status;
  }
}

export function buildAuthHeader(key) {
  // A header holds bytes, so a key outside ASCII goes as UTF-8.
  return key
    ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` }
    : {};
}

/** When the key stops working, a request waits for `renew` and is then sent again. */
export function setKey(key, renew) {
  [authorization, renewKey] = [buildAuthHeader(key), renew];
}

/** A template tag for a route's path, in which every value stays one segment. */
export const buildPath = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** Tells a broken connection from a request that the page aborted. */
export async function translateNetworkError(promise) {
  try {
    return await promise;
  } catch (error) {
    if (error.name === "AbortError") throw error;
    if (error.name === "TimeoutError") throw new Error("The service is taking too long to answer.");
    throw new Error("The service cannot be reached. Check the network, and that it is running.");
  }
}

/** Takes `fetch`'s options, and `query` and `json`. Empty values are left out of the query. */
export async function sendRequest(route, options = {}) {
  const { query = {}, json, headers, ...others } = options;
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  const sentWith = authorization;
  const reply = await translateNetworkError(
    fetch(search ? `${route}?${search}` : route, {
      cache: "no-store",
      credentials: "omit", // or a 401 would bring up the browser's own password box
      headers: {
        ...authorization,
        ...(json && { "Content-Type": "application/json" }),
        ...headers,
      },
      body: json && JSON.stringify(json),
      ...others,
    }),
  );
  if (reply.ok || reply.status === 304) return reply;
  if (reply.status === 401) {
    const hasNewKey = authorization !== sentWith && authorization.Authorization;
    if (hasNewKey || (await renewKey())) return sendRequest(route, options);
  }
  const content = await reply.json().catch(() => null);
  throw new HttpError(reply.status, content?.error?.message);
}

async function fetchJson(route, options) {
  const reply = await sendRequest(route, options);
  const content = reply.status === 204 ? null : await translateNetworkError(reply.json());
  options.signal?.throwIfAborted();
  return content;
}

export const getJson = (route, query, signal) => fetchJson(route, { query, signal });
export const sendJson = (method, route, options) => fetchJson(route, { method, ...options });
export const fetchBlob = async (route, options) =>
  translateNetworkError((await sendRequest(route, options)).blob());

/** Yields each line of a reply as it comes. */
export async function* readJsonLines(route, options) {
  const reader = (await sendRequest(route, options)).body
    .pipeThrough(new TextDecoderStream())
    .getReader();
  for (let rest = ""; ;) {
    const { value, done } = await translateNetworkError(reader.read());
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

const nullAfter =
  (...statuses) =>
  (promise) =>
    promise.catch((error) => (statuses.includes(error.status) ? null : Promise.reject(error)));

/** Resolves to null instead of rejecting with a 404. */
export const ifAny = nullAfter(404);

/** Likewise for a name from the URL, which may also be invalid. */
export const ifAnyNamedSo = nullAfter(404, 422);
