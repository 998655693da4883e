"""The caption that `draw` puts on a plate."""

import cv2

from ..imaging.arrays import Pixels
from ..results import Plate

_FONT = cv2.FONT_HERSHEY_SIMPLEX
# OpenCV's built-in font has no Chinese characters. Their meanings are given, not their sounds,
# since several provinces' characters sound alike.
_MEANINGS = dict(
    entry.split(":")
    for entry in """
    京:Beijing 津:Tianjin 沪:Shanghai 渝:Chongqing 冀:Hebei 豫:Henan 云:Yunnan 辽:Liaoning
    黑:Heilongjiang 湘:Hunan 皖:Anhui 鲁:Shandong 新:Xinjiang 苏:Jiangsu 浙:Zhejiang 赣:Jiangxi
    鄂:Hubei 桂:Guangxi 甘:Gansu 晋:Shanxi 蒙:Neimenggu 陕:Shaanxi 吉:Jilin 闽:Fujian 贵:Guizhou
    粤:Guangdong 青:Qinghai 藏:Tibet 川:Sichuan 宁:Ningxia 琼:Hainan
    学:learner 警:police 挂:trailer 港:HK 澳:Macau 领:consulate 使:embassy
    """.split()  # noqa: SIM905
)


def format_caption(plate: Plate) -> str:
    """Its text and the text's score in percent; for a plate with no text, the plate's score."""
    if not plate.text:
        return f"{plate.score:.2f}"
    text = "".join(f"[{_MEANINGS[char]}]" if char in _MEANINGS else char for char in plate.text)
    return text if plate.text_score is None else f"{text}  {plate.text_score:.0%}"


def draw_caption(pixels: Pixels, plate: Plate, line: int, colour: tuple[int, int, int]) -> None:
    """Above the plate's box or else below it, moved or shrunk so that all of it is in the image.

    `line` is the thickness of the box's outline, and sets the size of the text.
    """
    caption, scale = format_caption(plate), 0.25 + 0.2 * line
    room_y, room_x = pixels.shape[:2]
    while True:
        (width, height), descent = cv2.getTextSize(caption, _FONT, scale, 1)
        width, height = width + 4, height + descent + 2
        if (width <= room_x and height <= room_y) or scale < 0.1:
            break
        scale *= 0.9
    left, top, _, bottom = plate.box.xyxy
    x = max(0, min(left, room_x - width))
    y = top - 3 * line - height
    if y < 0:
        y = max(0, min(bottom + 3 * line, room_y - height))
    pixels[y : y + height, x : x + width] = colour
    base = x + 2, y + height - descent - 2
    cv2.putText(pixels, caption, base, _FONT, scale, (0, 0, 0), 1, cv2.LINE_AA)
