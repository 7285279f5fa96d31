// Only what is on screen is in the document, so that the page stays quick with hours of video.
const CARDS_AT_ONCE = 6, ROWS = 9, SVG = "http://www.w3.org/2000/svg";
const $ = id => document.getElementById(id);
function make(tag, attributes = {}, ...children) {
  const node = ["svg", "g", "rect", "image", "text"].includes(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (value !== false) node.setAttribute(key, value);
  }
  node.append(...children);
  return node;
}

data.files.forEach((file, number) => { file.number = number; });
const everyMoment = data.files.flatMap(file => file.moments.map(moment => ({...moment, file}))).sort((a, b) => b.risk - a.risk);
const weight = ({tracks}) => tracks.reduce((sum, track) => sum + track.weight, 0);
const everyone = data.files.flatMap(file => [...Map.groupBy(file.tracks, track => track.person)].map(([person, tracks]) => ({file, person, tracks})))
  .sort((a, b) => weight(b) - weight(a));
const stored = data.edits.map(edit => JSON.stringify(edit));
let edits = data.edits.filter(edit => !edit.stale), unsaved = false;
let moments, people, cards, position, current, zoomed = false, outlined = true;

const picture = (file, side, name) => `review/${file.number}-${side}-${name}.jpg`;
const editsOf = (kind, file) => edits.filter(edit => edit.kind === kind && edit.entry.file === file.file);
function change(added, removed = []) {
  edits = [...edits.filter(edit => !removed.includes(edit)), ...added];
  unsaved = true;
  $("saved").hidden = true;
  showEdits();
  showMoment();
}
const edit = (kind, file, more) => ({kind, entry: {file: file.file, analysis: file.analysis, ...more}});

function trackRow(file, track) {
  const toggle = (kind, label) => {
    const own = () => editsOf(kind, file).filter(({entry}) => entry.track === track.track && entry.analysis === file.analysis);
    return make("label", {}, make("input", {type: "checkbox", checked: own().length > 0, onchange: event => change(event.target.checked ? [edit(kind, file, {track: track.track})] : [], own())}), label);
  };
  const [first, last] = [track.spans[0][1], track.spans.at(-1)[2]];
  const open = () => {
    current = {file, frame: track.frame, frames: [first, last], why: `Track ${track.track}`, boxes: file.shown[track.frame].faces.filter(face => face.track === track.track).map(face => face.box)};
    showMoment();
    $("viewer").scrollIntoView();
  };
  const sides = ["before", "after"].filter(side => !file.missing[side]);
  return make("div", {class: "track"},
    make("button", {class: "faces", title: "See its frame", onclick: open}, ...sides.map(side => make("img", {src: picture(file, side, `t${track.track}`), alt: side, loading: "lazy"}))),
    make("div", {},
      toggle("keep", ` Keep track ${track.track}`), toggle("ignore", " Not a face"),
      file.frames > 1 ? make("span", {class: "soft"}, `frames ${first}–${last}`) : ""));
}

function card({file, person, tracks}) {
  const [{track}] = tracks, others = file.tracks.filter((each, index) => each.person !== person && file.tracks.findIndex(other => other.person === each.person) === index);
  const timeline = make("svg", {class: "timeline", viewBox: `0 0 ${file.frames} 1`, preserveAspectRatio: "none"});
  for (const [look, first, last] of tracks.flatMap(each => each.spans)) timeline.append(make("rect", {class: look, x: first, width: Math.max(last - first + 1, file.frames / 300), height: 1}));
  const redraw = () => {
    const earlier = editsOf("redraw", file).filter(each => each.entry.track === track);
    change([edit("redraw", file, {track, draw: Math.max(0, ...earlier.map(each => each.entry.draw)) + 1})]);
  };
  const join = event => event.target.value && change([edit("same", file, {tracks: [Number(event.target.value), track]})]);
  return make("div", {class: "card"},
    make("h3", {}, `Person ${person} `, make("span", {class: "soft"}, file.file)), file.frames > 1 ? timeline : "",
    ...tracks.map(each => trackRow(file, each)),
    make("div", {class: "tools"},
      tracks.some(each => each.meshed) ? make("button", {onclick: redraw}, "Another face") : "",
      file.frames > 1 && others.length ? make("select", {"aria-label": "Same person as", onchange: join}, make("option", {value: ""}, "Same as…"), ...others.map(each => make("option", {value: each.track}, `Person ${each.person}`))) : ""));
}

function showPeople() {
  $("people").replaceChildren(...people.slice(0, cards).map(card));
  $("more").hidden = cards >= people.length;
  $("more").textContent = `Show more (${people.length - cards} left)`;
}

const rect = ([x1, y1, x2, y2], kind) => make("rect", {class: kind, x: x1, y: y1, width: x2 - x1, height: y2 - y1});
const clock = seconds => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(2).padStart(5, "0")}`;
function placeOf({file, frame}) {
  const time = file.shown[frame].time_s;
  return file.file + (file.frames > 1 ? `, frame ${frame}` : "") + (time == null ? "" : ` (${clock(time)})`);
}

function showMoment() {
  $("why").textContent = current ? current.why : "No doubtful moment. Click a person to see their frame.";
  document.querySelector(".pair").hidden = !current;
  $("previous").disabled = position <= 0;
  $("next").disabled = position >= moments.length - 1;
  $("release").hidden = current?.file.status !== "held_back";
  const start = Math.max(0, Math.min(position - 2, moments.length - ROWS));
  if (current) current.seen = true;
  $("list").replaceChildren(...moments.slice(start, start + ROWS).map((moment, index) =>
    make("button", {class: moment.seen ? "seen" : "", "aria-current": String(moment === current), onclick: () => go(start + index)}, `${start + index + 1}. ${placeOf(moment)}: ${moment.why}`)));
  $("where").textContent = current ? (current === moments[position] ? `${position + 1} of ${moments.length}: ` : "") + placeOf(current) : "";
  if (!current) return;
  const {file, frame} = current, {faces, size = [4, 3], stretch = [1, 1]} = file.shown[frame];
  $("release").disabled = editsOf("release", file).length > 0;
  // Boxes count in the file's pixels, which need not be square.
  const shown = box => box.map((value, index) => value * stretch[index % 2]);
  let view = shown([0, 0, ...size]);
  if (zoomed && current.boxes.length) {
    const [x1, y1, x2, y2] = shown(current.boxes[0]), side = 3 * Math.max(x2 - x1, y2 - y1);
    view = [(x1 + x2 - side) / 2, (y1 + y2 - side) / 2, side, side];
  }
  const covers = editsOf("cover", file).map(each => each.entry).filter(({frames}) => !frames || (frames[0] <= frame && frame <= frames[1]));
  const label = face => Object.assign(make("text", {x: face.box[0], y: face.box[1]}, String(face.track)), {style: `font-size: ${Math.max(view[2], view[3]) / 40}px`});
  for (const side of ["before", "after"]) {
    $(side).setAttribute("viewBox", view.join(" "));
    $(side).nextElementSibling.textContent = file.missing[side] ?? {before: "Before", after: "After"}[side];
    $(side).replaceChildren(...file.missing[side] ? [] : [make("g", {transform: `scale(${stretch})`},
      make("image", {href: picture(file, side, `f${frame}`), width: size[0], height: size[1], preserveAspectRatio: "none"}),
      ...outlined && side === "before" ? faces.filter(face => face.track >= 0).flatMap(face => [rect(face.box, face.look), face.box[2] - face.box[0] > view[2] / 40 ? label(face) : ""]) : [],
      ...outlined ? current.boxes.map(box => rect(box, "doubt")) : [],
      ...covers.map(({box}) => rect(box, "drawn")))]);
  }
}

function go(index) {
  position = Math.max(0, Math.min(index, moments.length - 1));
  current = moments[position];
  showMoment();
}

function draw(down) {
  const svg = down.currentTarget, {file, frame, frames} = current, {size} = file.shown[frame];
  if (down.button || file.missing[svg.id] || !file.analysis) return;
  const at = event => {
    const {x, y} = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.firstChild.getScreenCTM().inverse());
    return [x, y].map((value, axis) => Math.max(0, Math.min(Math.round(value), size[axis])));
  };
  const [x, y] = at(down), boxTo = event => {
    const [u, v] = at(event);
    return [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
  };
  let band = svg.firstChild.appendChild(rect([x, y, x, y], "drawn"));
  svg.setPointerCapture(down.pointerId);
  svg.onpointermove = event => band.replaceWith(band = rect(boxTo(event), "drawn"));
  svg.onpointerup = event => {
    svg.onpointermove = svg.onpointerup = null;
    const box = boxTo(event);
    if (box[2] - box[0] > 2 && box[3] - box[1] > 2) change([edit("cover", file, {frames: [...frames], box})]);
    else band.remove();
  };
}

function editRow(each) {
  const {kind, entry} = each, file = data.files.find(file => file.file === entry.file);
  const end = index => make("input", {type: "number", min: 0, max: file.frames - 1, value: entry.frames[index], "aria-label": ["First frame", "Last frame"][index], onchange: event => {
    entry.frames[index] = event.target.value = Math.max(0, Math.min(Math.round(event.target.value), file.frames - 1));
    unsaved = true;
    showMoment();
  }});
  const text = {
    keep: () => [`keep track ${entry.track}: its real face will show`],
    cover: () => [`cover ${entry.box.join(", ")}`, ...entry.frames && file.frames > 1 ? [" in frames ", end(0), " to ", end(1)] : []],
    ignore: () => [`track ${entry.track} is not a face: its patch goes`],
    release: () => ["release it"],
    same: () => [`tracks ${entry.tracks.join(" and ")} are one person`],
    redraw: () => [`another face for track ${entry.track}`],
  }[kind]();
  const earlier = entry.analysis !== file.analysis && ("track" in entry || "tracks" in entry) ? " (as an earlier run numbered them)" : "";
  return make("li", {}, `${entry.file}: `, ...text, earlier, make("button", {onclick: () => { change([], [each]); showPeople(); }}, "Remove"));
}

function showEdits() {
  $("count").textContent = `${edits.length} edit${edits.length === 1 ? "" : "s"}`;
  const stale = data.edits.filter(each => each.stale).map(({kind, entry}) => make("li", {class: "bad"}, `${entry.file}: a ${kind} edit is stale, and will be dropped. Make it again if it is still needed.`));
  $("edits").replaceChildren(...stale, ...edits.map(editRow), edits.length ? "" : make("li", {class: "soft"}, "None yet."));
}

function save() {
  const saved = {format_version: 1}, now = new Set(edits.map(each => JSON.stringify(each)));
  for (const {kind, entry} of edits) (saved[kind] ??= []).push(entry.frames ? {...entry, frames: entry.frames.toSorted((a, b) => a - b)} : entry);
  make("a", {href: URL.createObjectURL(new Blob([JSON.stringify(saved, null, 1)], {type: "application/json"})), download: "edits.json"}).click();
  const flags = stored.every(each => now.has(each)) ? "--edits" : "--clear-edits --edits";
  $("saved").replaceChildren("Saved. To apply it, repeat your run command with ", make("code", {}, `${flags} edits.json`), ".");
  $("saved").hidden = unsaved = false;
  scrollTo(0, 0);
}

function filter() {
  const wanted = ({file}) => file.file.toLowerCase().includes($("filter").value.toLowerCase());
  [moments, people, cards] = [everyMoment.filter(wanted), everyone.filter(wanted), CARDS_AT_ONCE];
  showPeople();
  go(0);
}

$("filter").oninput = filter;
$("save").onclick = save;
$("more").onclick = () => { cards += 8 * CARDS_AT_ONCE; showPeople(); };
$("previous").onclick = () => go(position - 1);
$("next").onclick = () => go(position + 1);
$("release").onclick = () => change([edit("release", current.file)]);
$("before").onpointerdown = $("after").onpointerdown = draw;
onbeforeunload = event => { if (unsaved) event.preventDefault(); };
onkeydown = event => {
  if (event.target.matches("input:not([type=checkbox]), select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = {ArrowRight: 1, j: 1, ArrowLeft: -1, k: -1}[event.key];
  if (step) go(position + step);
  else if (event.key === "z") zoomed = !zoomed;
  else if (event.key === "b") outlined = !outlined;
  else return;
  event.preventDefault();
  showMoment();
  $("viewer").scrollIntoView();
};
filter();
showEdits();
