// The chat bubble of cli-chat: <script src="https://HOST/widget.js" async></script>

import { api, SERVER_URL } from "./api.js";
import { Panel, TAG } from "./panel.js";

async function start() {
  let site;
  try {
    site = await api.site();
  } catch (error) {
    // No bubble is better than one that cannot answer.
    const remedy = `Check that it runs, and that it allows the origin ${location.origin}.`;
    return console.warn(`cli-chat: cannot reach the server at ${SERVER_URL}. ${remedy}`, error);
  }
  if (!document.querySelector(TAG)) new Panel(site);
}

if (document.body) start();
else document.addEventListener("DOMContentLoaded", start);
