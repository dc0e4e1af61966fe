// Where the picture lies on the canvas. All lengths are in the screen's own pixels.

const MOST_SCALE = 64;

export class Camera {
  scale = 1;
  left = 0;
  top = 0;
  #fitted = true;
  #canvas = { width: 1, height: 1 };
  #picture = { width: 1, height: 1 };

  /** The zoom survives a new picture of the same size, so that results can be compared. */
  setPicture({ width, height }) {
    const same = width === this.#picture.width && height === this.#picture.height;
    this.#picture = { width, height };
    if (!same) this.fit();
  }

  setCanvas({ width, height }) {
    const [dx, dy] = [(width - this.#canvas.width) / 2, (height - this.#canvas.height) / 2];
    this.#canvas = { width, height };
    if (this.#fitted) this.fit();
    else this.pan(dx, dy);
  }

  fit() {
    this.scale = this.#fitScale();
    this.#fitted = true;
    this.pan(0, 0);
  }

  /** The point (x, y) of the canvas stays still; by default, its middle. */
  zoom(factor, x = this.#canvas.width / 2, y = this.#canvas.height / 2) {
    const least = Math.min(this.#fitScale(), 1);
    const scale = clamp(this.scale * factor, least, MOST_SCALE * devicePixelRatio);
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.#fitted = false;
    this.pan((this.left - x) * growth, (this.top - y) * growth);
  }

  pan(dx, dy) {
    this.left = keepInView(this.left + dx, this.#canvas.width - this.#picture.width * this.scale);
    this.top = keepInView(this.top + dy, this.#canvas.height - this.#picture.height * this.scale);
  }

  #fitScale() {
    const { width, height } = this.#picture;
    return Math.min(this.#canvas.width / width, this.#canvas.height / height);
  }
}

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** A picture with room to spare is centred, and a larger one covers the canvas. */
const keepInView = (offset, spare) => (spare > 0 ? spare / 2 : clamp(offset, spare, 0));
