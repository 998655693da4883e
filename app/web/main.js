// The shell: which screen shows, the links between screens, and signing in and out.

import { onFilesOffered } from "./core/files.js";
import { access, sessionChanges, signOut, startSession } from "./core/session.js";
import { createRequestSequence } from "./core/polling.js";
import { createCameraScreen } from "./screens/cameras/camera.js";
import { createCamerasScreen } from "./screens/cameras/overview.js";
import { createDeliveryScreen } from "./screens/delivery.js";
import { createListScreen } from "./screens/lists/list.js";
import { createListsScreen } from "./screens/lists/overview.js";
import { createOccupancyScreen } from "./screens/occupancy/screen.js";
import { createImageScreen } from "./screens/image/screen.js";
import { createVehiclesScreen } from "./screens/vehicles/feed.js";
import { createButton, createEmptyState } from "./ui/controls.js";
import { confirmAction, closeDialogs } from "./ui/dialogs.js";
import { setChildren, html } from "./ui/dom.js";
import { createIcon } from "./ui/icons.js";
import { clearNotices, reporting, showConfirmation } from "./ui/notices.js";
import { askForKey, isAskingForKey, waitForKey } from "./ui/sign-in.js";
import { hasUnsavedWork } from "./zones/edit-session.js";

// A screen takes a signal that aborts when it is left, and `one` also takes a name from the URL.
// Each gives `{content}`, and `onFiles` if it has a use for dropped files.
const SCREENS = {
  cameras: {
    title: "Cameras",
    picture: "camera",
    needs: "site",
    all: createCamerasScreen,
    one: createCameraScreen,
  },
  vehicles: { title: "Vehicles", picture: "car", needs: "site", all: createVehiclesScreen },
  occupancy: { title: "Occupancy", picture: "chart", needs: "site", all: createOccupancyScreen },
  lists: {
    title: "Lists",
    picture: "list",
    needs: "site",
    all: createListsScreen,
    one: createListScreen,
  },
  delivery: { title: "Delivery", picture: "send", needs: "site", all: createDeliveryScreen },
  try: { title: "Try a picture", picture: "picture", needs: "pictures", all: createImageScreen },
};
const [main, links, sessionButton] = ["main", "#screens", "#session"].map((each) =>
  document.querySelector(each),
);
const nextScreen = createRequestSequence();
let shownScreen;
let shownFor; // the URL and the permissions that it was built for

/** The key in SCREENS that the address asks for, and the name that follows it. */
function getRequestedScreen() {
  const [, section, name] = location.hash.split("/");
  const start = access.signedIn && !access.site ? "try" : "cameras";
  return Object.hasOwn(SCREENS, section) ? [section, name] : [start];
}

/** A name with a stray % stays as it is. */
function decodeName(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

function showLinks() {
  const [current] = getRequestedScreen();
  const usable = Object.entries(SCREENS).filter(([, { needs }]) => access[needs]);
  setChildren(
    links,
    usable.length > 1 &&
      usable.map(([section, { title, picture }]) =>
        html(
          "a",
          { href: `#/${section}`, "aria-current": section === current && "page" },
          createIcon(picture),
          title,
        ),
      ),
  );
  sessionButton.hidden = !access.signedIn && access.site;
  sessionButton.textContent = access.signedIn ? "Sign out" : "Sign in";
}

function showScreen() {
  const purpose = `${location.hash} ${access.site} ${access.pictures}`;
  if (purpose === shownFor) return;
  const isFirst = !shownFor;
  const [section, name] = getRequestedScreen();
  const { title, needs, all, one } = SCREENS[section];
  const signal = nextScreen();
  [shownScreen, shownFor] = [undefined, purpose];
  closeDialogs();
  clearNotices();
  showLinks();
  document.title = `${title} – Plate Locator`;
  if (!access[needs]) {
    setChildren(main);
    shownFor = undefined;
    askForKey(needs).then(() => signal.aborted || handleSignIn());
    return;
  }
  shownScreen = name && one ? one(signal, decodeName(name)) : all(signal);
  setChildren(main, shownScreen.content);
  scrollTo(0, 0);
  if (!isFirst) main.querySelector("h1").focus();
}

function handleSignIn() {
  const isShutOut = access.signedIn && !access[SCREENS[getRequestedScreen()[0]].needs];
  if (isShutOut) history.replaceState(null, "", "#/try");
  showScreen();
  if (isShutOut)
    showConfirmation(
      "This is an API key, which can only try pictures. The other screens need an admin key.",
    );
}

async function promptForKey() {
  await askForKey(SCREENS[getRequestedScreen()[0]].needs);
  handleSignIn();
}

async function handleFiles(read) {
  const offer = read();
  if (isAskingForKey())
    showConfirmation(`“${offer.files[0].name}” will be opened once you have signed in.`);
  else if (document.querySelector("dialog[open]"))
    throw new Error("Close this first, and then drop the file again.");
  await waitForKey();
  if (!shownScreen?.onFiles) {
    history.pushState(null, "", "#/try");
    showScreen();
  }
  await shownScreen?.onFiles(offer);
}

async function toggleSession() {
  if (!access.signedIn) location.hash = "#/cameras";
  else if (!hasUnsavedWork()) signOut();
  else
    await confirmAction(
      "Sign out?",
      "Changes to zones that you have not saved or downloaded will be forgotten.",
      "Sign out",
      signOut,
    );
}

try {
  await startSession(promptForKey);
  sessionChanges.addEventListener("change", showLinks);
  sessionButton.addEventListener("click", reporting(toggleSession));
  // The sign-in form closes on the same event, and must have gone first.
  addEventListener("hashchange", () => setTimeout(showScreen));
  onFilesOffered(reporting(handleFiles));
  showScreen();
} catch (error) {
  setChildren(
    main,
    createEmptyState(
      "send",
      "The page could not start",
      error.message,
      createButton("Try again", () => location.reload()),
    ),
  );
}
