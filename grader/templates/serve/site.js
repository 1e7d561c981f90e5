// Comforts for the server's pages, all of which work without them.

/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

function showTimesInReadersZone() {
  const format = new Intl.DateTimeFormat(undefined, {
    month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short",
  });
  for (const time of document.querySelectorAll("time")) {
    time.textContent = format.format(new Date(time.dateTime));
  }
}

/** Keeps a job's page up to date in place, so that a screen reader hears each change once. */
async function followJob() {
  const status = byId("status");
  while (byId("outcome").hasAttribute("data-pending")) {
    await new Promise(resolve => setTimeout(resolve, document.hidden ? 5000 : 1000));
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
      if (response.status >= 500) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const [newStatus, outcome] = [page.getElementById("status"), page.getElementById("outcome")];
      // The session has ended, or the job is gone. The page itself will say which.
      if (!newStatus || !outcome) return location.reload();
      if (newStatus.textContent !== status.textContent) status.replaceChildren(...newStatus.childNodes);
      if (!outcome.hasAttribute("data-pending")) byId("outcome").replaceWith(outcome);
      document.title = page.title;
    } catch {
      const message = "The server is not answering. Your job is safe, and this page will keep trying.";
      if (status.textContent !== message) status.textContent = message;
    }
  }
}

/**
 * A folder's `.git` and its compiled programs would only use up the size limit.
 * @param {string} path
 */
const isWorthSending = path => /\.[^/]+$/.test(path) && !/(^|\/)\./.test(path);

/**
 * The files in something that was dropped, each named by its path.
 * @param {FileSystemEntry} entry
 * @returns {Promise<File[]>}
 */
async function filesIn(entry) {
  const path = entry.fullPath.slice(1);
  if (entry.isFile) {
    if (!isWorthSending(path)) return [];
    /** @type {File} */
    const file = await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject));
    return [new File([file], path)];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const files = [];
  while (!entry.name.startsWith(".")) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (some.length === 0) break;
    files.push(...(await Promise.all(some.map(filesIn))).flat());
  }
  return files;
}

/** @param {HTMLElement} form */
function acceptDrops(form) {
  const [picker, folder] = ["files", "folder"].map(id => /** @type {HTMLInputElement} */ (byId(id)));
  const maxMib = Number(form.dataset.maxMib);

  /** Makes these all that the form will send. @param {HTMLInputElement} input @param {File[]} files */
  const choose = (input, files) => {
    const list = new DataTransfer();
    for (const file of files) list.items.add(file);
    (input === picker ? folder : picker).value = "";
    input.files = list.files;
    const names = files.slice(0, 8).map(file => file.name.split("/").pop()).join(", ");
    const isTooLarge = files.reduce((sum, file) => sum + file.size, 0) > maxMib * 2 ** 20;
    const problem = isTooLarge ? `That is more than ${maxMib} MiB. Choose only this assignment's source files.` : "";
    const ready = `Ready to send: ${names}${files.length > 8 ? ` and ${files.length - 8} more` : ""}.`;
    picker.setCustomValidity(problem);
    byId("chosen").textContent = problem || (files.length > 0 ? ready : "No source file is chosen.");
  };

  picker.addEventListener("change", () => choose(picker, [...(picker.files ?? [])]));
  folder.addEventListener("change", () => {
    choose(folder, [...(folder.files ?? [])].filter(file => isWorthSending(file.webkitRelativePath)));
  });
  // The whole page takes a drop, since one that missed would make the browser leave for the file.
  document.addEventListener("dragover", event => {
    event.preventDefault();
    form.classList.add("dragging");
  });
  document.addEventListener("dragleave", () => form.classList.remove("dragging"));
  document.addEventListener("drop", async event => {
    event.preventDefault();
    form.classList.remove("dragging");
    const entries = [...(event.dataTransfer?.items ?? [])].flatMap(item => item.webkitGetAsEntry() ?? []);
    try {
      choose(picker, (await Promise.all(entries.map(filesIn))).flat());
    } catch {
      byId("chosen").textContent = "The browser could not read what you dropped. Use the buttons instead.";
    }
  });
  byId("drop-here").hidden = !matchMedia("(any-pointer: fine), (any-pointer: none)").matches;
}

showTimesInReadersZone();
if (byId("outcome")) followJob();
if (byId("upload")) acceptDrops(byId("upload"));
