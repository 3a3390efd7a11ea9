// A small Web Mercator map of dots, a trail and pins, which needs no tiles.

const EQUATOR_KM = 40075;
const TILE = 256;
const [SMALLEST_WORLD, LARGEST_WORLD] = [TILE, TILE * 2 ** 19];

function projected({ lat, lon }) {
  const sine = Math.sin((Math.max(-85, Math.min(85, lat)) * Math.PI) / 180);
  return { x: lon / 360 + 0.5, y: 0.5 - Math.atanh(sine) / (2 * Math.PI) };
}

const located = (places) => places.filter((p) => p.lat !== null).map((p) => ({ ...p, ...projected(p) }));

export class PlaceMap {
  places = [];
  trail = [];
  pins = [];
  tileUrl = null;
  #view = { x: 0.5, y: 0.5, world: 1024 };
  #tiles = new Map();
  #pointers = new Map();
  #dragged = 0;
  #frame = 0;

  constructor(box, { onPick, onHover }) {
    Object.assign(this, { box, canvas: box.querySelector("canvas") });
    const spot = (event) => [event.offsetX, event.offsetY];
    const listen = (name, action) => this.canvas.addEventListener(name, action, { passive: false });
    listen("wheel", (event) => {
      event.preventDefault();
      this.zoom(2 ** (-event.deltaY / 400), ...spot(event));
    });
    listen("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      if (!this.#pointers.size) this.#dragged = 0;
      this.#pointers.set(event.pointerId, spot(event));
    });
    listen("pointermove", (event) => {
      if (this.#pointers.has(event.pointerId)) this.#drag(event.pointerId, spot(event));
      else onHover(this.#nearest(...spot(event)));
    });
    listen("pointerup", (event) => {
      const place = this.#pointers.delete(event.pointerId) && this.#dragged < 6 && this.#nearest(...spot(event));
      if (place) onPick(place);
    });
    listen("pointercancel", (event) => this.#pointers.delete(event.pointerId));
    listen("pointerleave", () => onHover(null));
    new ResizeObserver(() => this.redraw()).observe(box);
  }

  show(layers) {
    for (const [name, places] of Object.entries(layers)) this[name] = located(places);
    this.redraw();
  }

  // With `trimmed`, a few far-off places do not decide the view.
  fit(places, trimmed = 0) {
    const points = located(places);
    if (!points.length) return;
    const [[left, right], [top, bottom]] = ["x", "y"].map((side) => {
      const sorted = points.map((p) => p[side]).sort((a, b) => a - b);
      const cut = Math.floor(sorted.length * trimmed);
      return [sorted[cut], sorted.at(-1 - cut)];
    });
    const { clientWidth: width, clientHeight: height } = this.box;
    const world = Math.min((width * 0.76) / (right - left), Math.min(height * 0.7, height - 150) / (bottom - top), TILE * 2 ** 16);
    this.#view = { x: (left + right) / 2, y: (top + bottom) / 2, world: Math.max(world, SMALLEST_WORLD) };
    this.redraw();
  }

  zoom(factor, x = this.box.clientWidth / 2, y = this.box.clientHeight / 2) {
    const view = this.#view;
    const world = Math.max(SMALLEST_WORLD, Math.min(LARGEST_WORLD, view.world * factor));
    view.x += (x - this.box.clientWidth / 2) * (1 / view.world - 1 / world);
    view.y += (y - this.box.clientHeight / 2) * (1 / view.world - 1 / world);
    view.world = world;
    this.redraw();
  }

  pixel({ x, y }, { clientWidth, clientHeight } = this.box) {
    const view = this.#view;
    return [(x - view.x) * view.world + clientWidth / 2, (y - view.y) * view.world + clientHeight / 2];
  }

  redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #size() {
    return { clientWidth: this.box.clientWidth, clientHeight: this.box.clientHeight };
  }

  #drag(id, [x, y]) {
    const [oldX, oldY] = this.#pointers.get(id);
    const other = [...this.#pointers].find(([key]) => key !== id)?.[1];
    this.#pointers.set(id, [x, y]);
    this.#dragged += Math.hypot(x - oldX, y - oldY);
    if (other) {
      const apart = (a, b) => Math.hypot(a - other[0], b - other[1]) || 1;
      return this.zoom(apart(x, y) / apart(oldX, oldY), ...other);
    }
    this.#view.x -= (x - oldX) / this.#view.world;
    this.#view.y -= (y - oldY) / this.#view.world;
    this.redraw();
  }

  #nearest(x, y) {
    const size = this.#size();
    for (const layer of [this.pins, [...this.trail, ...this.places]]) {
      let [best, reach] = [null, 15];
      for (const place of layer) {
        const [ownX, ownY] = place.spot ?? this.pixel(place, size);
        const distance = Math.hypot(ownX - x, ownY - y);
        if (distance < reach) [best, reach] = [place, distance];
      }
      if (best) return best;
    }
    return null;
  }

  #draw() {
    const size = this.#size();
    const pen = this.canvas.getContext("2d");
    [this.canvas.width, this.canvas.height] = [size.clientWidth, size.clientHeight].map((n) => n * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    const dot = (place, radius) => {
      pen.beginPath();
      pen.arc(...this.pixel(place, size), radius, 0, 2 * Math.PI);
      pen.fill();
    };
    const step = this.#drawScale();
    if (this.tileUrl) this.#drawTiles(pen, size);
    else this.#drawGrid(pen, size, step);

    const radius = Math.max(2, Math.min(5, Math.log2(this.#view.world / TILE) - 10));
    pen.fillStyle = "#64748b66";
    for (const place of this.places) dot(place, radius);

    Object.assign(pen, { lineCap: "round", lineWidth: 2.5, strokeStyle: "#2563eb", fillStyle: "#2563eb" });
    this.trail.forEach((place, step) => {
      pen.globalAlpha = 0.2 + 0.8 * ((step + 1) / this.trail.length) ** 2;
      pen.beginPath();
      pen.moveTo(...this.pixel(this.trail[step - 1] ?? place, size));
      pen.lineTo(...this.pixel(place, size));
      pen.stroke();
      dot(place, 5.5);
    });
    if (this.trail.length) {
      pen.fillStyle = "#2563eb38";
      dot(this.trail.at(-1), 23);
      pen.fillStyle = "#2563eb";
      dot(this.trail.at(-1), 8);
    }
    this.#placePins(pen, size, dot);
  }

  // A pin that would cover a better one steps aside, and a line leads back to its place.
  #placePins(pen, size, dot) {
    Object.assign(pen, { lineWidth: 1.5, strokeStyle: "#e8500f", fillStyle: "#e8500f" });
    const taken = [];
    for (const pin of this.pins) {
      const [x, y] = (pin.spot = this.pixel(pin, size));
      const isTaken = () => taken.some(([a, b]) => Math.hypot(a - pin.spot[0], b - pin.spot[1]) < 27);
      for (let turn = 0; isTaken(); turn++) {
        const radius = 30 + 1.5 * turn;
        pin.spot = [x + radius * Math.cos(turn - 1), y + radius * Math.sin(turn - 1)];
      }
      taken.push(pin.spot);
      pen.beginPath();
      pen.moveTo(x, y);
      pen.lineTo(...pin.spot);
      pen.stroke();
      dot(pin, 3);
      [pin.marker.style.left, pin.marker.style.top] = pin.spot.map((n) => `${n}px`);
    }
  }

  // Returns the bar's length in pixels.
  #drawScale() {
    const kmPerPixel = EQUATOR_KM / this.#view.world / Math.cosh((0.5 - this.#view.y) * 2 * Math.PI);
    const power = 10 ** Math.floor(Math.log10(kmPerPixel * 120));
    const km = [5, 2, 1].map((n) => n * power).find((n) => n <= kmPerPixel * 120) ?? power;
    const bar = this.box.querySelector("#scale");
    bar.textContent = km < 1 ? `${Math.round(km * 1000)} m` : `${km} km`;
    bar.style.width = `${km / kmPerPixel}px`;
    return km / kmPerPixel;
  }

  #drawGrid(pen, size, step) {
    const [x, y] = this.pixel(this.places[0] ?? { x: 0, y: 0 }, size);
    pen.fillStyle = "#e6eaf0";
    for (let at = x % step; at < size.clientWidth; at += step) pen.fillRect(at, 0, 1, size.clientHeight);
    for (let at = y % step; at < size.clientHeight; at += step) pen.fillRect(0, at, size.clientWidth, 1);
  }

  #drawTiles(pen, size) {
    const { x, y, world } = this.#view;
    const z = Math.round(Math.log2(world / TILE));
    const count = 2 ** z;
    const range = (middle, pixels) => [-1, 1].map((side) => Math.max(0, Math.min(count - 1, Math.floor((middle + (side * pixels) / 2 / world) * count))));
    const [[left, right], [top, bottom]] = [range(x, size.clientWidth), range(y, size.clientHeight)];
    pen.globalAlpha = 0.6;
    for (let column = left; column <= right; column++) {
      for (let row = top; row <= bottom; row++) {
        const src = this.tileUrl.replace("{z}", z).replace("{x}", column).replace("{y}", row);
        if (!this.#tiles.has(src)) this.#tiles.set(src, Object.assign(new Image(), { onload: () => this.redraw(), src }));
        const image = this.#tiles.get(src);
        if (image.naturalWidth) pen.drawImage(image, ...this.pixel({ x: column / count, y: row / count }, size), world / count, world / count);
      }
    }
    pen.globalAlpha = 1;
  }
}
