"""The HTML viewer as a user meets it: by its controls, its keys and what it shows."""
from pathlib import Path
from xml.etree import ElementTree

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from .browser import wait_for

ROW_PIXELS = 20


def percent(text):
    return float(text.split("%")[0].lstrip("~").replace("<0.1", "0"))


class Page:
    def __init__(self, driver, path, fragment=""):
        """`path` is a file or an address."""
        self.driver = driver
        driver.get("about:blank")
        driver.get((path if "://" in str(path) else Path(path).resolve().as_uri()) + fragment)
        self.wait_until_drawn()

    def wait_until_drawn(self):
        self.drawn_ms = wait_for(self.driver, "performance.getEntriesByName('drawn')[0]?.startTime")

    def settle(self):
        """Until the events that are under way have been handled, and the result is drawn."""
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def go(self, steps):
        """As Back or Forward does, within the page."""
        self.driver.execute_async_script("addEventListener('hashchange', () => arguments[1](), {once: true});"
                                         "history.go(arguments[0])", steps)

    def value(self, selector):
        return self.find(selector).get_property("value")

    def type(self, selector, *keys):
        """In place of what the field holds."""
        self.find(selector).click()
        self.driver.execute_script("document.activeElement.select()")
        self.press(*keys)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def shown(self, selector):
        return any(found.is_displayed() for found in self.driver.find_elements(By.CSS_SELECTOR, selector))

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def in_sight(self, selector):
        """The texts of those that can be read without scrolling."""
        return self.driver.execute_script("""
            return [...document.querySelectorAll(arguments[0])].filter(element => {
                const {left, top, height} = element.getBoundingClientRect();
                return element.contains(document.elementFromPoint(left + 3, top + height / 2));
            }).map(element => element.textContent)""", selector)

    def seconds(self, selector):
        number, unit = self.text(selector).split()
        return float(number) / {"s": 1, "ms": 1e3, "µs": 1e6}[unit]

    def colours(self, legend):
        """By the name beside each."""
        return dict(self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map("
            "swatch => [swatch.nextSibling.textContent, swatch.style.background])", f"{legend} .swatch"))

    def click(self, selector, text=None):
        index = 0 if text is None else self.texts(selector).index(text)
        self.driver.find_elements(By.CSS_SELECTOR, selector)[index].click()

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def choose(self, menu, part):
        """Picks the first entry of a menu that holds `part`."""
        index = next(i for i, name in enumerate(self.texts(f"{menu} option")) if part in name)
        Select(self.find(menu)).select_by_index(index)

    def search(self, query):
        """What the page then says of the matches."""
        self.type("#search", query)
        return self.text("#matched")

    def mouse_at(self, selector, fraction, pixels_down):
        box = self.driver.execute_script("return arguments[0].getBoundingClientRect()", self.find(selector))
        actions = ActionChains(self.driver, duration=0)
        # Firefox's driver skips a move to where it last moved, even if a click has taken the pointer elsewhere since.
        for down in (pixels_down + 1, pixels_down):
            actions.w3c_actions.pointer_action.move_to_location(box["x"] + fraction * box["width"], box["y"] + down)
        return actions

    def mouse_at_box(self, row, fraction):
        """`row` counts from the top row in sight."""
        return self.mouse_at("#flame-canvas", fraction, (row + 0.5) * ROW_PIXELS)

    def box(self, row, fraction):
        """The name and amount in the tooltip there, or None."""
        self.mouse_at_box(row, fraction).perform()
        if not self.shown("#tooltip"):
            return None
        return (self.texts("#tooltip .name") or ["all"])[0], self.text("#tooltip .amount")

    def pixel(self, canvas, fraction, pixels_down):
        return tuple(self.driver.execute_script(
            "const [canvas, x, y] = arguments;"
            "return [...canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data]",
            self.find(canvas), fraction, pixels_down))

    def box_colour(self, row, fraction):
        """Red, green, blue and alpha, from above the label."""
        return self.pixel("#flame-canvas", fraction, row * ROW_PIXELS + 2)

    def rows(self, table):
        """The text of each cell; of a function, only its name."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(row => [...row.cells].map("
            "cell => (cell.querySelector('.name') ?? cell).textContent))", f"{table} tbody tr")

    def entries(self, section):
        """The shares in one list of the side panel, by function."""
        return dict(zip(self.texts(f"{section} .name"), map(percent, self.texts(f"{section} .gauge"))))

    def drawn_texts(self, canvas):
        """Each text that is drawn on a canvas when the page is drawn afresh, with the room to its right."""
        return self.driver.execute_script("""
            const canvas = arguments[0], context = canvas.getContext("2d"), drawn = [];
            document.querySelector("#theme").click();
            context.fillText = (text, left) =>
                drawn.push([text, canvas.clientWidth - left - context.measureText(text).width]);
            document.querySelector("#theme").click();
            delete context.fillText;
            return drawn;""", self.find(canvas))

    def track(self, name, fraction):
        """What the timeline says of a track at that point, by band."""
        labels = self.driver.find_elements(By.CSS_SELECTOR, "#track-labels .track")
        label = labels[self.texts("#track-labels .name").index(name)].rect
        self.mouse_at("#timeline-canvas", fraction,
                      label["y"] + label["height"] / 2 - self.find("#timeline-canvas").rect["y"]).perform()
        return dict(text.rsplit(": ", 1) for text in self.texts("#tooltip .function"))

    def functions(self):
        """The self and total share of each function in the table."""
        self.click("#tab-functions")
        return {row[4]: (percent(row[0]), percent(row[2])) for row in self.rows("#functions")}


def svg_boxes(path):
    """The name, amount and element of each box."""
    boxes = [(rect.findtext("{*}title"), rect) for rect in ElementTree.parse(path).iterfind(".//{*}rect")]
    return [(*title.split("\n")[0][:-1].rsplit(" (", 1), rect) for title, rect in boxes if title]
