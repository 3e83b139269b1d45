// The line under the header, for what is wrong or under way.

import { byId, element, fill } from "./dom.js";
import { sentence } from "./text.js";

const notices = new Map(); // by what they are about

export function notify(about, text) {
  notices.set(about, text);
  const texts = [...new Set(notices.values())].filter(Boolean);
  fill(byId("notice"), texts.map((each) => element("p", {}, sentence(each))));
}
