// Screenshots of the made-up fleet. Its arguments are two login links, and the directory to put them in.

import { DESKTOP, PHONE, cue, openPage, run, sees } from "./rig.js";

const [deskLink, phoneLink, directory] = process.argv.slice(2);
const PAGES = [
  ["sessions", "/", "src/checkout/total.ts"],
  ["session", "/sessions/api-1/a1?feed=detailed", "Moved the invoice tables"],
  ["decision", "/sessions/web-1/a0", "src/checkout/total.ts"],
  ["timeline", "/timeline", "Longest wait"],
];

await run(async (browser) => {
  for (const [device, link, options] of /** @type {const} */ ([["desk", deskLink, DESKTOP], ["phone", phoneLink, PHONE]])) {
    const page = await openPage(browser, options);
    await page.goto(link);
    for (const [name, path, sign] of PAGES) {
      await page.goto(new URL(path, link).href);
      await sees(page, sign);
      await page.waitForFunction(() => !document.querySelector("[data-steady][aria-disabled]"));
      for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: `${directory}/${device}-${name}-${colorScheme}.png`, fullPage: true });
      }
      cue(name);
    }
  }
});
