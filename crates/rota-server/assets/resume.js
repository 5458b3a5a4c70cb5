// Takes a signed-in browser from a plain address, such as a message's link, to the same page of its
// session. Unlike cookies, `localStorage` is not shared with the other ports of a host.

const root = localStorage.getItem("root");
const { pathname, search, hash } = location;
if (root && pathname !== "/login" && !pathname.startsWith(`${root}/`)) {
  location.replace(root + pathname.replace(/^\/s\/[^/]+/, "") + search + hash);
}
