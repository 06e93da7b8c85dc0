"""Which function of the programmer's each closure was compiled into, by the compiler's own -ddump-stg-final."""
import re
from collections import defaultdict

WORD = r"[^\s()\[\]{},;!]+"


class Module:
    def __init__(self, folder, name):
        def read(pattern):
            return next(folder.glob(f"**/{name.replace('.', '/')}{pattern}")).read_text(errors="replace")
        self.source, self.holder, self.users = read(".hs"), {}, defaultdict(set)
        dump = read(".*dump-stg-final").replace(name + ".", "")
        for binder, body in re.findall(rf"^({WORD})(.*(?:\n[ \[].*)*)", dump, re.M):
            self.holder[binder] = binder
            self.holder.update(dict.fromkeys(re.findall(r"_([rs][^\W_]+)\s+[\[=:]", f"{binder} [{body}"), binder))
            for word in re.findall(WORD, body):
                self.users[word].add(binder)

    def written(self, binder):
        """The function that a binder is a version or a named part of, or None if the compiler made it up."""
        if "$c" in binder:
            return re.sub(r"(?<=[a-z])\d*(_r\w+)?$", "", binder.split("$c")[-1])
        name = re.sub(r"^(\$[ws])*|_.*", "", binder)
        return name if name and re.search(rf"^{re.escape(name)}[\s,]|\({re.escape(name)}\).*::", self.source,
                                          re.M) else None

    def is_in_local_function(self, raw, name):
        """Whether `raw` lies in the worker of a local function of that name, which GHC floated to the top level."""
        return self.holder.get(raw) == "$w" + name and bool(re.search(rf"^ +{re.escape(name)} ", self.source, re.M))

    def functions_of(self, raw):
        """`raw` is a top-level binder or a unique. A made-up binding belongs to those that use it."""
        found, seen, pending = set(), set(), [self.holder.get(raw)]
        while pending:
            if (binder := pending.pop()) and binder not in seen:
                seen.add(binder)
                found.add(self.written(binder))
                pending += [] if self.written(binder) else self.users[binder]
        return found - {None}
