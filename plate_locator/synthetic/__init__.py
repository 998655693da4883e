"""Renders plates, hard negatives and scenes for training, the demo and tests. Needs no PyTorch.

- Text: `scripts.py`, `texts.py`, `text_masks.py` and `stamping.py` serve both kinds of plate.
- `colour_plates.py` draws BGRA sprites at the plate's own aspect ratio, for `cars.py`, `scenes.py`
  and the detector's training.
- `grey_plates.py` draws rectified plates of one size with a box for each character, for the
  recognizer's training. It uses `painter.py`, `text_rows.py` and `typefaces.py`.
"""
