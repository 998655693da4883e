"""Writing systems, each with its characters and the fonts that can render them."""

from dataclasses import dataclass

from ..reading.alphabet import DIGITS

_CAPITALS = "ABCDEFGHJKLMNPRSTUVWXYZ"


@dataclass(frozen=True)
class Script:
    fonts: tuple[str | None, ...]
    """Font file names; None is the typeface that comes with Pillow."""
    letters: str
    digits: str = DIGITS


BUILT_IN = Script((None,), _CAPITALS)
LATIN = Script(
    (
        *("OSP-DIN.ttf", "RG2014B.ttf", "RG2014C.ttf", "RG2014D.ttf", "RG2014E.ttf"),
        *("RobotoCondensed-Bold.ttf", "RobotoCondensed-Regular.ttf", "RobotoCondensed-Medium.ttf"),
        *("LiberationSansNarrow-Bold.ttf", "LiberationSans-Bold.ttf", "LiberationMono-Bold.ttf"),
        *("DejaVuSansMono-Bold.ttf", "DejaVuSansCondensed.ttf", "LiberationSerif-Bold.ttf", None),
    ),
    _CAPITALS,
)
KANA = "あいうえおかきくけこさすせそたちつてとなにぬねのはひふほまみむめもやゆよらりるれろわを"
JAPANESE = Script(
    ("wqy-zenhei.ttc",),
    "京津品川横浜名古屋大阪神戸札幌仙台練馬足立多摩八王子福岡広島千葉宮野田水松本山和泉長崎沖縄岐阜"
    + KANA,
)
KOREAN = Script(
    ("wqy-zenhei.ttc",),
    "가나다라마거너더러머버서어저고노도로모보소오조구누두루무부수우주바사아자배하허호울경기인천",
)
OTHER_SCRIPTS = (
    Script(
        ("NotoSansArabic-Bold.ttf", "NotoKufiArabic-Bold.ttf", "NotoNaskhArabic-Regular.ttf"),
        "ابجدرسصطعفقلمنهوى",
        "٠١٢٣٤٥٦٧٨٩",
    ),
    Script(
        ("NotoNaskhArabic-Bold.ttf", "NotoSansArabic-Regular.ttf"), "بجدسصطقلمنوهی", "۰۱۲۳۴۵۶۷۸۹"
    ),
    Script(
        ("NotoSansBengali-Bold.ttf", "NotoSerifBengali-Bold.ttf"), "কখগঘচছজঝটঠডঢতনমল", "০১২৩৪৫৬৭৮৯"
    ),
    Script(("NotoSansDevanagari-Bold.ttf",), "कखगचजझपफबमलसह", "०१२३४५६७८९"),
    Script(("NotoSansThai-Bold.ttf", "NotoLoopedThai-Bold.ttf"), "กขคงจฉชฐณดตทนบพมยรลวศสอฮ"),
    Script(("NotoSansMyanmar-Bold.ttf",), "ကခဂဃငစဆဇညတထ", "၀၁၂၃၄၅၆၇၈၉"),
    Script(("NotoSansLao-Bold.ttf", "NotoLoopedLao-Bold.ttf"), "ກຂຄງຈສຊຍດຕຖທນບປຜພມຢລວຫອຮ"),
    Script(("NotoSansEthiopic-Bold.ttf",), "አኢትሀለመረሰሸቀበተነከወዘደገጠፈ"),
    JAPANESE,
    KOREAN,
    Script(
        ("DejaVuSansCondensed-Bold.ttf", "RobotoCondensed-Medium.ttf"), "БГДЖИЛПУФЦЧШЭЮЯΓΔΘΛΞΣΩ"
    ),
)
