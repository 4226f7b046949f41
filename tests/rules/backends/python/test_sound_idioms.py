"""Idioms that a plain reading takes for faults. Each is sound, and one edit makes it the fault that it resembles."""

from textwrap import dedent, indent

import pytest
from support import rules_of

CONFIG = """backend: "python"
input [ { name: "x" data_type: TYPE_FP32 dims: [ 4 ] }, { name: "text" data_type: TYPE_STRING dims: [ 1 ] } ]
output [ { name: "y" data_type: TYPE_FP32 dims: [ 4 ] } ]
"""
SCRIPT = """==> 1/model.py
import builtins, contextlib, functools, json, sys
import cv2, numpy as np, PIL.Image, torch, foreign
import triton_python_backend_utils as pb
class TritonPythonModel:
    def execute(self, requests):
        return [pb.InferenceResponse([pb.Tensor("y", self.answer(request))]) for request in requests]
    def answer(self, request):
        get = lambda name: pb.get_input_tensor_by_name(request, name)
        x, text = get("x").as_numpy(), get("text").as_numpy()
{}
        return x
"""
# The sound code, a part of it, and what to write there for an error.
IDIOMS = {
    "a handler that may return before it raises": (
        """
        try:
            x = x.numpy()
        except AttributeError:
            if x.ndim: return x
            raise""",
        "return x",
        "print(x)",
    ),
    "a branch that only may make an error": (
        """
        if not torch.is_tensor(x):
            error = pb.TritonError("empty") if x.size == 0 else None
        else:
            x = x.numpy()""",
        " if x.size == 0 else None",
        "",
    ),
    "exceptions in a variable": (
        """
        harmless = (KeyError, AttributeError)
        try:
            get("mask").as_numpy()
        except harmless:
            pass""",
        "AttributeError",
        "OSError",
    ),
    "suppress under another name": (
        'quiet = contextlib.suppress\nwith quiet(AttributeError):\n    get("mask").as_numpy()',
        "AttributeError",
        "OSError",
    ),
    "a generator that swallows exceptions": (
        """
        @contextlib.contextmanager
        def quiet():
            try:
                yield
            except Exception:
                pass
        with quiet():
            x.numpy()""",
        "pass",
        "raise",
    ),
    "an __exit__ that swallows exceptions": (
        """
        class Quiet:
            def __enter__(self): pass
            def __exit__(self, *details): return True
        with Quiet():
            x.numpy()""",
        "True",
        "False",
    ),
    "finally after a return": (
        """
        def load():
            try:
                return 1
            finally:
                self.loaded = True
        load()
        self.loaded""",
        "self.loaded = True",
        "pass",
    ),
    "finally after a continue": (
        """
        sizes = []
        for size in range(4):
            try:
                if size % 2: continue
            finally:
                sizes.append(size)
        x = np.array(sizes, np.float32)""",
        "range(4)",
        "range(5)",
    ),
    "a generator that is read in part": ("next(each.numpy() for each in (torch.ones(1), x))", "next", "list"),
    "a list that grows under its loop": (
        "todo = [3]\nfor n in todo:\n    if n: todo.append(n - 1)\nx = np.array(todo, np.float32)",
        "in todo",
        "in todo.copy()",
    ),
    "a generator that is used up": (
        "rest = (n for n in range(5))\nfor n in rest: break\nx = np.array(list(rest), np.float32)",
        "(n for n in range(5))",
        "[n for n in range(5)]",
    ),
    "a cached object": (
        """
        class Store: pass
        @functools.lru_cache(maxsize=1)
        def store(): return Store()
        store().scale = 2
        store().scale""",
        "@functools.lru_cache(maxsize=1)",
        "",
    ),
    "private names of two classes": (
        """
        class Base:
            def __kind(self): return np.float32
            def cast(self, array): return array.astype(self.__kind())
        class Wide(Base):
            def __kind(self): return np.float64
        x = Wide().cast(x)""",
        "__kind",
        "_kind",
    ),
    "an attribute set through type()": ("type(self).scale = 2\nself.scale", "type(self).scale", "scale"),
    "a name added to builtins": ("builtins.SCALE = 2\nSCALE", "builtins.", "self."),
    "a name set on the module": (
        'setattr(sys.modules[__name__], "SCALE", 2)\nSCALE',
        "sys.modules[__name__]",
        "self",
    ),
    "a list repeated in place": ("a = b = [0, 1]\nb *= 2\nx = np.array(a, np.float32)", "b *= 2", "b = b * 2"),
    "a patched encoder": (
        "json.JSONEncoder.default = np.ndarray.tolist\njson.dumps(x)",
        "json.JSONEncoder",
        "self",
    ),
    "text put into the input": ('text.put(0, text[0].decode())\ntext[0] + "!"', "text.put", "print"),
    "text copied into the input": ('np.copyto(text, text[0].decode())\ntext[0] + "!"', "np.copyto", "print"),
    "an out that torch resizes": ("o = torch.empty(0)\ntorch.neg(torch.ones(4), out=o)\nx = o.numpy()", ", out=o", ""),
    "a tensor reshaped through an alias": (
        "t = torch.ones(2)\nt.cpu().resize_(4)\nx = t.numpy()",
        "cpu",
        "clone",
    ),
    "a dictionary of tensors, cast": ('foreign.batch().to(torch.bfloat16)["ids"].numpy()', '"ids"', "0"),
    "a grey image, tiled": (
        'x = np.tile(np.asarray(PIL.Image.open("a").resize((2, 2))), (4, 1, 1)).astype("f4")\nx = x[:, 0, 0]',
        ".resize(",
        '.convert("RGB").resize(',
    ),
    "an added colour channel": (
        'x = cv2.cvtColor(np.ones((2, 2, 3), "f4"), cv2.COLOR_HSV2BGR, dstCn=4)[0, 0]',
        ", dstCn=4",
        "",
    ),
    "a module that eval() switches": (
        """
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.training = True
            def forward(self, rows): return rows[:2] if self.training else rows
        x = Net().eval()(torch.from_numpy(x)).numpy()""",
        ".eval()",
        "",
    ),
    "a module with its own train()": (
        """
        class Net(torch.nn.Module):
            kept = 2
            def train(self, mode=True):
                self.kept = 2 if mode else 4
                return self
            def forward(self, rows): return rows[: self.kept]
        x = Net().eval()(torch.from_numpy(x)).numpy()""",
        ".eval()",
        "",
    ),
    "a buffer that is cast with its module": (
        """
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("table", None)
                self.table = torch.ones(4, dtype=torch.float64)
        x = Net().float().table.numpy()""",
        ".float()",
        "",
    ),
    "an absent input told by its type": (
        'if isinstance(get("mask"), pb.Tensor): get("mask").as_numpy()',
        "if ",
        "if not ",
    ),
    "a coroutine that runs after it is made": (
        """
        import asyncio
        async def read():
            return self.kept
        pending = read()
        self.kept = x
        asyncio.run(pending)""",
        "= read()",
        "= asyncio.run(read())",
    ),
    "a failure that gather absorbs": (
        """
        import asyncio
        async def mask():
            return get("mask").as_numpy()
        async def both():
            tasks = [mask(), mask()]
            await asyncio.gather(*tasks, return_exceptions=True)
        asyncio.run(both())""",
        ", return_exceptions=True",
        "",
    ),
    "a view of a dictionary that grows": (
        "sizes = dict(a=1, b=2, c=3)\nseen = sizes.values()\nsizes['d'] = 4\nx = np.float32(list(seen))",
        "sizes.values()",
        "list(sizes.values())",
    ),
    "an attribute that a test of truth sets": (
        """
        class Lazy:
            def __bool__(self):
                self.loaded = True
                return True
        lazy = Lazy()
        if lazy: pass
        lazy.loaded""",
        "__bool__",
        "load",
    ),
    "a data frame that gets a wider column": (
        "frame = foreign.frame().astype(np.float16)\nframe['a'] = x\nx = np.asarray(frame)",
        "'a'",
        ":, 0",
    ),
    "a batch that a tokenizer decodes": (
        """
        import transformers
        words = transformers.AutoTokenizer.from_pretrained("a/b").decode(np.ones((2, 3), int))
        np.array(words, object)[0]""",
        "(2, 3)",
        "3",
    ),
    "a transform whose size is set later": (
        """
        import torchvision.transforms as T
        resize = T.Resize((2, 2))
        resize.size = (2, 4)
        x = resize(torch.ones(1, 8, 8))[0, 0].numpy()""",
        "resize.size =",
        "size =",
    ),
    "a transform that is added later": (
        """
        import torchvision.transforms as T
        steps = T.Compose([T.Resize((2, 2))])
        steps.transforms.append(T.Resize((2, 4)))
        x = steps(torch.ones(1, 8, 8))[0, 0].numpy()""",
        "(2, 4)",
        "(2, 5)",
    ),
    "an image processor that is told not to scale": (
        """
        import transformers
        prepare = transformers.ViTImageProcessor.from_pretrained("a/b")
        prepare.do_rescale = prepare.do_normalize = False
        x[prepare(foreign.image(), return_tensors="np").pixel_values]""",
        "prepare.do_rescale = prepare.do_normalize",
        "prepare.note",
    ),
    "the tokens of one text": (
        """
        import transformers
        tokenizer = transformers.BertTokenizer.from_pretrained("a/b")
        (row,) = tokenizer.encode_plus(["a", "b"], return_tensors="np").input_ids""",
        "encode_plus",
        "batch_encode_plus",
    ),
    "a function that the backend may lack": ('if hasattr(pb, "settings"): pb.settings()', "if ", "if not "),
}


def script(code):
    return SCRIPT.format(indent(dedent(code), " " * 8))


@pytest.mark.parametrize(("code", "part", "slip"), IDIOMS.values(), ids=IDIOMS)
def test_an_idiom_is_told_from_the_fault_that_it_resembles(code, part, slip, lint):
    assert rules_of(lint(CONFIG, script(code)), "error", "warning") == []
    assert rules_of(lint(CONFIG, script(code.replace(part, slip))), "error")


@pytest.mark.parametrize(
    ("settings", "dims", "rules"),
    [("max_batch_size: 8", "-1, 4", []), ("", "1, -1, 4", []), ("", "-1, 5", ["shape-mismatch"])],
)
def test_rows_of_unknown_rank_are_not_held_against_the_wrong_axes(settings, dims, rules, lint):
    config = CONFIG.removesuffix("4 ] } ]\n") + f"{dims} ] }} ]\n{settings}"
    code = "import finder\nx = np.array([[b.x, b.y, b.w, b.h] for b in finder.boxes(x)], np.float32)"
    assert rules_of(lint(config, script(code)), "error") == rules


@pytest.mark.parametrize(
    ("user", "rules"),
    [("sys.stderr.write", []), ("foreign.logger().critical", []), ("foreign.translate", ["undecoded-string"])],
)
def test_undecoded_text_does_no_harm_in_a_log(user, rules, lint):
    assert rules_of(lint(CONFIG, script(f'{user}(f"got {{text[0]}}")')), "error", "warning") == rules
