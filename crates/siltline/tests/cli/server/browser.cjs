// Drives the pages as a user would. Arguments: a play's name, the server's address, the password of `admin`.

const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const [play, url, password] = process.argv.slice(2);
const MARKUP = "<img src=x onerror=alert(1)>";

function user(page) {
  const scope = async () => ((await page.locator("dialog[open]").count()) ? page.locator("dialog[open]") : page);
  const field = async (label) => (await scope()).getByRole("textbox", { name: label, exact: true })
    .or((await scope()).getByRole("combobox", { name: label, exact: true }));
  return {
    field,
    press: async (name) => (await scope()).getByRole("button", { name, exact: true }).click(),
    follow: (name) => page.getByRole("link", { name, exact: true }).first().click(),
    type: async (label, text) => (await field(label)).fill(text),
    choose: async (label, option) => (await field(label)).selectOption({ label: option }),
    sees: (text, within = "body") => page.locator(within).getByText(text).filter({ visible: true }).first().waitFor(),
    async signIn(name, secret) {
      // By keyboard alone.
      await page.waitForFunction(() => document.activeElement.name === "name");
      await page.keyboard.press("Control+A");
      await page.keyboard.type(name);
      await page.keyboard.press("Tab");
      await page.keyboard.type(secret);
      await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
    },
  };
}

async function journey(page, { field, press, follow, type, choose, sees, signIn }) {
  const saved = (name) => Promise.all([page.waitForEvent("load"), press(name)]);
  await signIn("admin", "not the password");
  await sees("Wrong user name or password");
  await signIn("admin", password);
  await sees("No schemas yet");

  await press("New schema");
  await type("Name", "Sales");
  await saved("Create");
  await Promise.all([page.waitForEvent("load"), follow("New table")]);
  await type("Name", "invoices");
  await choose("Source", "files");
  assert.equal(await (await field("Query")).count(), 0);
  await type("Path", "invoices.csv");
  await type("Key", "id");
  await press("Add formula");
  await type("Formula name", "doubled");
  await type("Expression", "amuont * 2");
  await press("Check and save");
  await sees("amuont", "[data-error]");
  await sees("Save anyway");
  await type("Expression", "amount * 2");
  await saved("Check and save");
  await sees("Not loaded yet");

  await press("Load Sales.invoices");
  await saved("Start");
  await sees("Succeeded", "#subtitle");
  await follow("Sales.invoices");
  await sees("2002-01-01", ".data");

  await Promise.all([page.waitForEvent("load"), follow("Definition")]);
  await type("Retention column", "issued_on");
  await type("Keep for", "7y");
  await saved("Check and save");
  await sees("Saved.");
  await press("Purge Sales.invoices");
  await sees("Would be deleted");
  assert.deepEqual(await page.locator("dialog[open] td").allTextContents(), ["2", "1"]);
  await saved("Purge 2 rows");
  await sees("Succeeded", "#subtitle");
  await sees("2 by retention");

  await Promise.all([page.waitForEvent("load"), follow("Schemas")]);
  await press("Schedule Sales");
  await type("Name", "nightly");
  await choose("Type", "Purge");
  await type("Cron pattern", "0 2 * * *");
  await saved("Save plan");
  await sees("At 02:00");
  await press("Edit nightly");
  await choose("When", "At an interval");
  await type("Interval", "1y");
  await saved("Save plan");
  await sees("Every 1y");
  await press("Pause nightly");
  await sees("Paused");
  assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Resume nightly");
  await saved("Run now nightly");
  await sees("Succeeded", "#subtitle");
  await sees("by admin for the plan nightly");
  assert.ok((await page.locator(".timeline rect").count()) > 0);
  await follow("Jobs");
  await sees("Purge, dry run", "tbody");

  await Promise.all([page.waitForEvent("load"), follow("Query")]);
  await type("SQL", "SELECT sum(doubled) AS total FROM Sales.invoices");
  await page.keyboard.press("Control+Enter");
  await sees("60", ".data");

  await Promise.all([page.waitForEvent("load"), follow("Settings")]);
  await page.getByLabel("Always Compact").check();
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Save" }).first().click()]);
  await press("Test files");
  await page.locator("[data-outcome].good").waitFor();
  await press("New token");
  await press("Make token");
  await sees("silt_", "#new-token");
  await press("Revoke token 2");
  await press("Revoke");
  await page.getByRole("button", { name: "Revoke token 2" }).waitFor({ state: "detached" });

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press("Switch between light and dark");
  await page.reload();
  assert.notEqual(await background(), light);
  await saved("Sign out");
  await page.goto(`${url}/jobs`);
  await sees("Sign in");
}

async function markup(page, { press, sees, signIn }) {
  await signIn("admin", password);
  const object = `/schemas/S/objects/${encodeURIComponent("a&lt;b' onfocus='alert(1)")}`;
  const intruders = "img[src=x], [onfocus], [onerror], script:not([src])";
  for (const [path, text] of [
    ["/", MARKUP],
    ["/schemas/S", "a&lt;b' onfocus='alert(1)"],
    [object, "</script><script>alert(1)</script>"],
    [`${object}/definition`, "a&lt;b"],
    ["/schemas/S/objects/broken/definition", `</textarea>${MARKUP}`],
    ["/scheduler", MARKUP],
    ["/jobs/2", `</textarea>${MARKUP}`],
    ["/settings", MARKUP],
    [`/schemas/${encodeURIComponent(MARKUP)}`, MARKUP],
    [`/query?sql=${encodeURIComponent(`SELECT '</textarea>${MARKUP}' AS "${MARKUP}"`)}`, MARKUP],
  ]) {
    await page.goto(url + path);
    if (path.startsWith("/query")) await press("Run").then(() => sees(`</textarea>${MARKUP}`, ".data"));
    if (path === object) await page.getByRole("button", { name: "Purge" }).click().then(() => sees("Would stay"));
    await sees(text);
    assert.equal(await page.locator(intruders).count(), 0, path);
  }

  // A viewer is offered nothing that it may not do.
  await Promise.all([page.waitForEvent("load"), press("Sign out")]);
  await signIn("viewer", "long enough");
  for (const path of ["/", "/schemas/S", `${object}/definition`, "/scheduler"]) {
    await page.goto(url + path);
    assert.deepEqual(await page.locator("main button:visible").allTextContents(), [], path);
  }
}

(async () => {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  try {
    const page = await browser.newPage();
    const faults = [];
    page.setDefaultTimeout(90_000);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => dialog.dismiss().then(() => faults.push("a script opened a dialog")));
    page.on("console", (message) => message.text().includes("Content Security") && faults.push(message.text()));
    await page.goto(url);
    await { journey, markup }[play](page, user(page));
    assert.deepEqual(faults, []);
    console.log("ok");
  } finally {
    await browser.close();
  }
})();
