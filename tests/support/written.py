"""Whether a name that ghcprof gives is one that a module's source has, judged from the source's own words."""
import functools
import re
from pathlib import Path

from .symbolizer import sure

IDENTIFIER = r"[^\W\d][\w']*#*"
SYMBOL = r"[-!#$%&*+./<=>?@\\^|~:]"
OPERATOR = SYMBOL + "+"
# GHC's names for the types that the source writes with brackets or an arrow.
BRACKETS = re.compile(r"List|Tuple\d+|Unit|FUN|\[\]|\(,*\)|->")
# The methods that an instance has without writing them: they are derived, or have defaults.
UNWRITTEN_METHODS = {
    "Eq": "== /=", "Ord": "compare < <= > >= max min", "Show": "show showsPrec showList",
    "Read": "readsPrec readPrec readList readListPrec", "Functor": "fmap <$", "Applicative": "liftA2 <*> *> <*",
    "Monad": ">> return", "Semigroup": "sconcat stimes", "Monoid": "mappend mconcat", "Generic": "from to",
    "Foldable": "fold foldMap foldMap' foldr foldr' foldl foldl' foldr1 foldl1 toList null length elem maximum minimum "
                "sum product", "Traversable": "traverse sequenceA mapM sequence", "Alternative": "some many",
    "Exception": "toException fromException displayException backtraceDesired",
    "Enum": "succ pred toEnum fromEnum enumFrom enumFromTo enumFromThen enumFromThenTo"}
# Two loops of polyparse. GHC copies them into HaXml's modules, where up to a dozen parsers share each copy.
POLYPARSE_LOOP = re.compile(r"^Text\.XML\.HaXml\..* copy of (continue|adjust)>$")


def assert_written_code_is_unmarked(counts, names):
    """`counts` has the samples at each address of a library's own modules."""
    copied = sum(count for address, count in counts.items() if POLYPARSE_LOOP.match(names[address]["name"]))
    unmarked = sum(count for address, count in counts.items() if sure(names[address]))
    print(f"{unmarked / counts.total():.1%} are unmarked, and {copied / counts.total():.1%} are in polyparse's loops")
    assert copied <= 0.06 * counts.total() and unmarked >= 0.985 * (counts.total() - copied)


def code_of(path):
    comment = rf"\{{-(?!#).*?-\}}|(?<!{SYMBOL})--+(?!{SYMBOL})[^\n]*"
    return re.sub(r'"(?:\\.|[^"\\\n])*"|' + comment, " ", Path(path).read_text(errors="replace"), flags=re.S)


class Source:
    def __init__(self, path):
        code = code_of(path)
        self.words = set(re.findall(f"{IDENTIFIER}|{OPERATOR}", code))
        # Only what the module defines can start a name: a library's function is in the source too, where it is called.
        head = rf"(?:^|\b(?:where|let)\b|[{{,;])[ \t]*\(?({IDENTIFIER}|{OPERATOR})\)?"
        self.defined = set(re.findall(head + r"(?=(?:[^\n=]|\n\s+\|)*(?:\n\s+)?(?:=|::)(?![=>]))", code, re.M))
        self.defined |= set(re.findall(rf"(?:\s|\))`?((?<=`){IDENTIFIER}|{OPERATOR})`?(?=[^\n=]*\s=\s)", code))

    def has_instance(self, instance):
        if instance.startswith("instance "):
            return all(word in self.words or BRACKETS.fullmatch(word) for word in instance.split()[1:])
        return not instance or any(
            (instance[:end] in self.words or BRACKETS.fullmatch(instance[:end])) and self.has_instance(instance[end:])
            for end in range(1, len(instance) + 1))

    def has(self, path):
        """`path` is a name without its module."""
        name, instance, local = re.fullmatch(
            rf"({IDENTIFIER}|{OPERATOR}?(?=$|\{{|\.[^\W\d])|)(?:\{{(.*)\}})?(.*)", path).groups()
        methods = {method for kind, methods in UNWRITTEN_METHODS.items() for method in methods.split()
                   if (instance.removeprefix("instance ").startswith(kind) if instance else kind in self.words)}
        return ((name in self.defined or name in methods or (name[:1].isupper() and name in self.words)
                 or (instance and not name))
                and self.has_instance(instance or "")
                and all(part in self.words for part in re.findall(rf"\.({IDENTIFIER}|{OPERATOR})", local)))


class Sources:
    """The modules under a folder."""

    def __init__(self, folder):
        self.paths = {}
        for path in Path(folder).rglob("*.*hs*"):
            module = path.is_file() and re.search(r"^(?:> *)?module\s+([\w.]+)", path.read_text(errors="replace"), re.M)
            if module:
                self.paths.setdefault(module[1], []).append(path)

    @functools.cache
    def sources_of(self, module):
        return [Source(path) for path in self.paths.get(module, ())]

    def have(self, symbol):
        return any(source.has(symbol["name"][len(symbol["module"]) + 1:])
                   for source in self.sources_of(symbol["module"]))
