// An exercise's page: it joins the editor to the draft, and both to checks and their results.

import { ago, find, make, onClickOfData } from "./dom.js";
import { Draft } from "./draft.js";
import { Editor } from "./editor.js";
import { call, follow, persist, sentence, Unreachable } from "./server.js";
import { load, store } from "./storage.js";

/** From a keystroke to its save. A room's server has many learners to save for. */
const SAVE_TO_DISK_MS = 300;
const SAVE_TO_ROOM_MS = 4000;
/** Between looks at a file that other programs edit. */
const LOOK_MS = 1000;

/**
 * @typedef {object} Setup
 * @property {string} exercise
 * @property {string} file
 * @property {string} text
 * @property {string} seed
 * @property {number | null} latestCheck
 * @property {boolean} isReadOnly
 * @property {boolean} isEditedElsewhere
 *
 * @typedef {object} Result
 * @property {string} html
 * @property {string} standing
 * @property {string} source
 * @property {import("./editor.js").Mark[]} marks
 * @property {import("./editor.js").Heat[]} heat
 */

const bench = find("#workbench");
/** @type {Setup} */
const setup = JSON.parse(bench.dataset.setup ?? "");
const exercise = `exercises/${setup.exercise}`;

/** The result on show. @type {Result | null} */
let result = null;
/** Stops the wait for the check before. */
let checking = new AbortController();

const draft = new Draft({
  key: `${document.body.dataset.owner}:${setup.exercise}`,
  path: `${exercise}/file`,
  file: setup.text,
  delay: setup.isEditedElsewhere ? SAVE_TO_DISK_MS : SAVE_TO_ROOM_MS,
  onText: (text) => (editor.text = text),
  onState: showState,
});

const editor = new Editor(find("#editor"), {
  file: setup.file,
  text: draft.text,
  isReadOnly: setup.isReadOnly,
  onType: (text) => draft.type(text),
});

function showState() {
  const isOffline = draft.failure instanceof Unreachable;
  const isRefused = draft.failure !== null && !isOffline;
  const saving = find("#saving");
  let state = draft.isSaved ? "saved" : "saving";
  if (isOffline || isRefused || draft.conflict !== null) state = "waiting";
  saving.dataset.state = state;
  if (state !== "waiting") saving.textContent = draft.isSaved ? "Saved" : "Saving";
  else if (draft.isSaved) saving.textContent = "Offline";
  else saving.textContent = draft.isStored ? "Kept in this browser" : "Not saved";

  find("#conflict").hidden = draft.conflict === null;
  find("#trouble").hidden = !isRefused;
  const trouble = isRefused ? sentence(draft.failure) : "";
  if (find("#trouble").textContent !== trouble) find("#trouble").textContent = trouble;
  find("#result").classList.toggle("stale", !!result?.source && result.source !== draft.text);
}

/** On a phone, one pane shows at a time. @param {string} pane */
function showPane(pane) {
  bench.dataset.pane = pane;
  for (const button of document.querySelectorAll("[data-show]")) {
    button.ariaPressed = String(button.getAttribute("data-show") === pane);
  }
}

/** @param {string} tab */
function showTab(tab) {
  for (const button of document.querySelectorAll("[data-tab]")) {
    const name = button.getAttribute("data-tab");
    button.ariaPressed = String(name === tab);
    find(`#${name}`).hidden = name !== tab;
  }
  if (tab === "history") report(showHistory());
}

/**
 * @param {string} status
 * @param {"busy" | "failed" | "done"} state
 */
function tell(status, state = "busy") {
  const waiting = find("#waiting");
  waiting.dataset.state = state;
  if (waiting.textContent !== status) waiting.textContent = status;
}

/** Shows why it fails, if it does. @param {Promise<unknown>} work */
function report(work) {
  work.catch((error) => {
    if (error.name !== "AbortError") tell(sentence(error), "failed");
  });
}

async function check() {
  checking.abort();
  checking = new AbortController();
  const { signal } = checking;
  showTab("result");
  showPane("outcome");
  tell("Sending");
  const start = async () => {
    await draft.save();
    if (draft.failure) throw draft.failure;
    if (draft.conflict !== null) {
      showPane("code");
      throw new Error("first choose which version of the file to keep");
    }
    return call("POST", `${exercise}/checks`, { text: draft.text });
  };
  const { id } = await persist(start, tell, signal);
  await showCheck(id, signal);
  await followScenario();
}

/**
 * @param {number} id
 * @param {AbortSignal} signal
 */
async function showCheck(id, signal) {
  /** @type {Result} */
  const finished = await follow(`checks/${id}`, tell, signal);
  result = finished;
  // The server has escaped every text in these.
  find("#result").innerHTML = finished.html;
  find("#standing").innerHTML = finished.standing;
  const verdict = find("#verdict");
  const next = document.querySelector("#next");
  if (next) verdict.after(next);
  find("#result").scrollTop = 0;
  tell([...verdict.children].map((part) => part.textContent).join(": "), "done");
  editor.annotate(finished);
  showState();
  if (!find("#history").hidden) await showHistory();
}

/** A file that was pasted in, or sent from a terminal, may have another scenario or language. */
async function followScenario() {
  const { seed, file } = await call("GET", `${exercise}/sheet`);
  if (seed !== setup.seed || file !== setup.file) location.reload();
}

async function showHistory() {
  const versions = draft.setAside.map(({ at, why, text }) => {
    const when = make("time", { className: "ago", dateTime: at }, ago(new Date(at)));
    const restore = make("button", { onclick: () => replace(text, "before a restore") }, "Restore");
    return make("li", {}, make("div", {}, when, make("small", {}, why)), restore);
  });
  const list = make("ol", { className: "versions" }, ...versions);
  const heading = make("h3", {}, "Set aside in this browser");
  find("#set-aside").replaceChildren(...(versions.length > 0 ? [heading, list] : []));
  find("#attempts").innerHTML = await call("GET", `${exercise}/history`);
}

/**
 * @param {string} text
 * @param {string} why
 */
function replace(text, why) {
  draft.replace(text, why);
  showPane("code");
  editor.focus();
  if (!find("#history").hidden) report(showHistory());
}

async function reset() {
  const question = find("#confirm-reset");
  if (!(question instanceof HTMLDialogElement)) return;
  question.returnValue = "";
  question.showModal();
  await new Promise((resolve) => (question.onclose = resolve));
  if (question.returnValue !== "yes") return;
  replace((await call("GET", `${exercise}/sheet`)).starter, "before a reset");
}

/** @param {string} id */
async function restore(id) {
  replace((await call("GET", `${exercise}/attempts/${id}`)).text, "before a restore");
}

/** @param {boolean} isWide Whether the task gives its room to the editor. */
function widen(isWide) {
  bench.classList.toggle("wide", isWide);
  find("#widen").ariaPressed = String(isWide);
}

function wireLayout() {
  onClickOfData("show", showPane);
  onClickOfData("tab", showTab);
  onClickOfData("line", (line) => {
    showPane("code");
    editor.goTo(Number(line), result?.source);
  });
  find("#widen").onclick = () => widen(!bench.matches(".wide"));

  const hintsKey = `${document.body.dataset.owner}:${setup.exercise}:hints`;
  for (const hint of document.querySelectorAll("details")) {
    const level = Number(hint.dataset.level);
    if (!level) continue;
    if (level <= Number(load(hintsKey))) hint.classList.add("taken");
    hint.ontoggle = () => {
      if (!hint.open || hint.matches(".taken")) return;
      hint.classList.add("taken");
      store(hintsKey, String(level));
      // The hint is there to read whether or not the server hears of it.
      call("POST", `${exercise}/hints/${level}`).catch(() => {});
    };
  }
}

function wireEditing() {
  find("#check").onclick = () => report(check());
  find("#reset").onclick = () => report(reset());
  find("#keep-mine").onclick = () => draft.keepMine();
  find("#take-theirs").onclick = () => draft.takeTheirs();
  onClickOfData("attempt", (id) => report(restore(id)));
  addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || !["Enter", "s"].includes(event.key)) return;
    event.preventDefault();
    if (!event.repeat) report(event.key === "Enter" ? check() : draft.save());
  });

  addEventListener("focus", () => draft.sync());
  addEventListener("online", () => draft.sync());
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden || !draft.isSaved) void draft.sync();
  });
  addEventListener("beforeunload", (event) => {
    if (!draft.isSaved && !draft.isStored) event.preventDefault();
  });
  if (setup.isEditedElsewhere) void keepLooking();
  else if (draft.text !== setup.text || !draft.isSaved) void draft.sync();
  showState();
}

async function keepLooking() {
  if (!document.hidden && !(draft.failure instanceof Unreachable)) await draft.sync();
  setTimeout(keepLooking, LOOK_MS);
}

if (/Mac|iPhone|iPad/.test(navigator.userAgent)) {
  for (const key of document.querySelectorAll("kbd")) {
    key.textContent = key.textContent.replace("Ctrl", "⌘");
  }
}
wireLayout();
if (!setup.isReadOnly) wireEditing();
if (setup.latestCheck !== null) report(showCheck(setup.latestCheck, checking.signal));
