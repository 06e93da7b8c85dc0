"""The rules of docs/names.md, on code that is assembled in the order and with the tables that GHC gives it."""
import re
from pathlib import Path

import pytest

from support.product import run
from support.symbolizer import symbols

UNIT = "shopzm1zi0zmAbC_ShopziCart_"
CONSTR_0_1, FUN_1_0, FUN_STATIC, THUNK_1_0, RET_SMALL = 3, 9, 14, 16, 30
RETURN = "movq %r14, %rbx\njmp *(%rbp)\n"


class Module:
    """Each procedure has a label, by which a test finds its address. No symbol of that name reaches ghcprof."""

    def __init__(self, profiling):
        self.text, self.profiling = ".text\n", profiling

    def table(self, label, kind, layout, extra=""):
        self.text += (f".balign 8\n{extra}\n{'.quad 0, 0' * self.profiling}\n.quad {layout}\n.long {kind}, 0\n"
                      f"probe_{label}:\n")

    def code(self, uses):
        self.text += "".join(f"leaq probe_{label}(%rip), %rax\n" for label in uses) + RETURN

    def thunk(self, label):
        self.table(label, THUNK_1_0, 1)
        self.code(())

    def local_function(self, label):
        self.table(label, FUN_1_0, 1, ".long 5, 1")
        self.code(())

    def function(self, label, binder=None, uses=(), continuation=None):
        """Without a binder it is private, and has no symbol."""
        self.table(label, FUN_STATIC, 0, ".long 5, 1")
        symbol = f"{UNIT}{binder}_info"
        if binder:
            self.text += f".globl {symbol}\n.type {symbol}, @function\n{symbol}:\n"
        self.code(uses)
        if continuation:
            self.table(continuation, RET_SMALL, 1)
            self.code(())
        if binder:
            self.text += f".size {symbol}, . - {symbol}\n"

    def constructor(self, label, description):
        self.text += f'.section .rodata\n.L{label}: .asciz "{description}"\n.text\n'
        self.table(label, CONSTR_0_1, 1 << 32, f".long .L{label} - probe_{label}, 0")
        self.text += "incq %rbx\njmp *(%rbp)\n"

    def symbol(self, label, name, scope="globl"):
        """Gives the code since that label a symbol of any name."""
        self.text += f'.{scope} "{name}"\n.set "{name}", probe_{label}\n.size "{name}", . - probe_{label}\n'

    def names(self, link, *strip):
        """What ghcprof says of each label, and of an instruction after it."""
        Path("cart.s").write_text(self.text + '.section .note.GNU-stack, "", @progbits\n')
        run(["gcc", "-nostdlib", *link, "cart.s", "-o", "cart"])
        labels = {label: int(address, 16)
                  for address, label in re.findall(r"(\w+) \w probe_(\w+)", run(["nm", "cart"]).stdout)}
        run(["strip", *(strip or ("--wildcard", "--strip-symbol=probe_*")), "cart"])
        found = symbols("cart", [address + offset for address in labels.values() for offset in (0, 3)])
        assert all(found[address]["name"] == found[address + 3]["name"] for address in labels.values())
        return {label: found[address] for label, address in labels.items()}


def cart(profiling=False):
    module = Module(profiling)
    module.function("first", "empty")
    module.thunk("thunk")
    module.local_function("lambda")
    module.function("total", "total", uses=["thunk", "lambda"], continuation="after_call")
    module.function("worker", "zdwprice", uses=["only_price"])
    module.function("only_price")
    module.function("price", "price", uses=["worker"])
    module.function("operator", "zlzpzg", uses=["shared"])
    module.function("shared")
    module.function("numbered", "discount1")
    module.function("discount", "discount", uses=["numbered", "shared"])
    module.function("written", "sum3")
    module.function("sum", "sum")
    module.function("method", "zdfShowCartzuzdcshowsPrec")
    module.function("unicode", "z3bbUzq")
    module.constructor("item", "shop-1.0-AbC:Shop.Cart.Item")
    return module


@pytest.fixture(params=[["-shared"], ["-no-pie", "-Wl,-e0"]], ids=["library", "executable"])
def link(request):
    return request.param


@pytest.mark.parametrize("profiling", [False, True], ids=["plain", "profiling"])
def test_symbols_give_the_names_that_the_programmer_wrote(link, profiling):
    found = cart(profiling).names(link)
    expected = {"first": "empty", "thunk": "total", "lambda": "total", "total": "total", "after_call": "total",
                "worker": "price", "price": "price", "operator": "<+>", "discount": "discount", "written": "sum3",
                "method": "showsPrec{instance Show Cart}", "unicode": "\u03bb'"}
    assert {label: found[label]["name"] for label in expected} == \
        {label: "Shop.Cart." + name for label, name in expected.items()}
    assert all((found[label]["package"], found[label]["module"], found[label]["guess"]) == ("shop", "Shop.Cart", False)
               for label in expected)
    assert found["worker"]["raw"] == "Shop.Cart.$wprice"
    assert [found[label]["closure"] for label in ("thunk", "lambda", "total", "after_call")] == \
        ["THUNK_1_0", "FUN_1_0", "FUN_STATIC", "RET_SMALL"]
    assert found["after_call"]["procedure"] == found["total"]["address"]


def test_a_private_function_takes_no_neighbours_name(link):
    found = cart().names(link)
    alone, shared = found["only_price"], found["shared"]
    assert alone["name"] == f"Shop.Cart.<{alone['address']} under price>"
    assert shared["name"] == f"Shop.Cart.<{shared['address']}>"
    assert not alone["named"] and not shared["named"]


def test_a_binding_that_ghc_may_have_numbered_is_a_guess(link):
    numbered = cart().names(link)["numbered"]
    assert (numbered["name"], numbered["guess"]) == ("~Shop.Cart.discount", True)


def test_a_stripped_executable_is_placed_by_its_constructors_as_a_guess():
    found = cart().names(["-no-pie", "-Wl,-e0"], "--strip-all")
    assert found["item"]["name"] == "Shop.Cart.Item"
    for label in ("total", "shared", "unicode"):
        assert (found[label]["package"], found[label]["named"]) == ("~shop", False)


def test_a_number_or_a_local_name_that_ghc_may_have_added_is_not_shown_as_written(link):
    """The linker has dropped the wrappers bracket and http1, as nothing calls them."""
    module = Module(False)
    for label, binder in {"bracket": "bracket1", "http": "http2", "http_worker": "zdwhttp1", "bits": "word16",
                          "loop": "totalzugo1", "total": "total", "field": "zdfldZCCartZCitems",
                          "superclass": "zdp1Priced"}.items():
        module.function(label, binder)
    assert {label: symbol["name"].replace("Shop.Cart.", "") for label, symbol in module.names(link).items()} == {
        "bracket": "~bracket", "http": "~http1", "http_worker": "http1", "bits": "word16", "loop": "total",
        "total": "total", "field": "items", "superclass": "Priced"}


def test_a_numbered_part_has_the_name_of_the_wrapper_that_jumps_to_it(link):
    module = Module(False)
    module.function("part", "http2")
    module.table("wrapper", FUN_STATIC, 0, ".long 5, 1")
    module.text += "{disp32} jmp probe_part\n"
    module.symbol("wrapper", f"{UNIT}http1_info")
    assert {symbol["name"] for symbol in module.names(link).values()} == {"Shop.Cart.http1"}


def test_an_instance_reads_as_written_where_its_parts_are_known(link):
    module = Module(False)
    expected = {"zdfMonadIOzuzdczgzgze": ">>={instance Monad IO}",
                "zdfMonadIOAppTzuzdcliftIO": "liftIO{instance MonadIO AppT}",
                "zdfToJSONSearchResultzuzdctoJSON": "toJSON{instance ToJSON SearchResult}",
                "zdfToJSONSearchResult7": "~{instance ToJSON SearchResult}",
                "zdfEqWord8zuzdczeze": "=={instance Eq Word8}",
                "zdfMeasuredvNodezuzdcmeasure": "measure{MeasuredvNode}",
                "zdfApplicativeAppTzuzdcfmap": "fmap",
                "zdszdfFoldableIntMapzuzdcsum": "~sum{instance Foldable IntMap}"}
    for binder in expected:
        module.function(binder, binder)
    assert {label: symbol["name"].replace("Shop.Cart.", "") for label, symbol in module.names(link).items()} == expected


def test_a_table_for_one_use_of_a_constructor_has_that_constructors_name(link):
    module = cart()
    module.constructor("cons", "ghc-prim:GHC.Types.:")
    module.symbol("cons", "ghczmprim_GHCziTypes_ZC_ShopziCart_9_con_info")
    found = module.names(link)["cons"]
    assert (found["name"], found["kind"], found["package"]) == ("GHC.Types.:", "haskell", "ghc-prim")


def test_the_labels_of_the_llvm_back_end_are_no_names(link):
    module = Module(False)
    module.function("first", "empty")
    module.function("private")
    module.symbol("private", "r2Ab_info$def", "local")
    module.function("total", "total", uses=["private"])
    module.table("after_call", RET_SMALL, 1)
    module.code(())
    module.symbol("after_call", "c7qj_info$def", "local")
    found = module.names(link)
    assert found["after_call"]["name"] == "Shop.Cart.total"
    assert found["private"]["name"] == f"Shop.Cart.<{found['private']['address']} under total>"
    assert not found["private"]["named"]
