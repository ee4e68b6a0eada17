"""Makes Python import the tree that Waybill is checking, in place of any other copy of the project.

Python runs this at start-up, after the .pth files of its environment, because its folder is on PYTHONPATH. An editable
install points at the user's checkout, so each path in a checkout is replaced by the same path in the tree. A regular
install is a copy of older code, so its files are hidden. Run as a script, it prints the first such place that it finds.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
SITE_FOLDERS = ("site-packages", "dist-packages")


def read_places():
    """The rows that the runner wrote: each is a count, a kind and its fields, all ended by NUL."""
    with open(os.path.join(HERE, "places"), "rb") as file:
        fields = os.fsdecode(file.read()).split("\0")[:-1]
    places = {"tree": [], "worktree": [], "project": []}
    while fields:
        end = int(fields[0]) + 1
        places[fields[1]].append(fields[2:end])
        fields = fields[end:]
    return places


def inside(folder, path):
    return (path + os.sep).startswith(folder + os.sep)


def listing(folder):
    try:
        return os.listdir(folder)
    except OSError:
        return []


def contents(path):
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


class Redirection:
    def __init__(self):
        places = read_places()
        self.tree, self.set_up = places["tree"][0]
        self.projects = places["project"]
        # The deepest root decides. An environment inside a checkout stays where it is.
        kept = (self.tree, HERE, sys.prefix, sys.base_prefix)
        self.roots = {os.path.realpath(path): None for path in kept}
        self.roots.update((path, self.tree) for (path,) in places["worktree"])
        self.hidden = set()
        self.foreign = []

    def moved(self, path):
        """The tree's counterpart of a path in a checkout. Any other path is given back."""
        if not isinstance(path, str) or not os.path.isabs(path):
            return path
        real = os.path.realpath(path)
        root = max((root for root in self.roots if inside(root, real)), key=len, default=None)
        if not self.roots.get(root) or any(part in SITE_FOLDERS for part in real[len(root) :].split(os.sep)):
            return path
        self.foreign.append(real)
        return self.roots[root] + real[len(root) :]

    def take_over(self, info, folder):
        """Deals with one install of the project. False if it was made from this very tree, and may stay."""
        import csv
        import json
        from urllib.parse import unquote

        origin = json.loads(contents(os.path.join(info, "direct_url.json")) or "{}")
        url = origin.get("url", "")
        source = os.path.realpath(unquote(url[len("file://") :])) if url.startswith("file://") else ""
        if inside(self.tree, source) and (self.set_up or inside(self.tree, info)):
            return False
        if origin.get("dir_info", {}).get("editable"):
            # It may be of another clone, which git does not list as a worktree.
            if source and self.moved(source) == source and not inside(self.tree, source):
                self.roots[source] = folder
            return True
        site = os.path.dirname(info)
        record = csv.reader(contents(os.path.join(info, "RECORD")).splitlines())
        self.hidden.update(os.path.join(site, row[0]) for row in record if row and row[0].endswith(".py"))
        self.foreign.append(info)
        return True

    def sources(self):
        """The folders to import the project from: a `src`, and a flat layout that is installed from elsewhere."""
        sites = [path for path in sys.path if os.path.basename(path) in SITE_FOLDERS]
        infos = [(site, name) for site in sites for name in listing(site) if name.endswith(".dist-info")]
        for project, folder, source in self.projects:
            own = [os.path.join(*info) for info in infos if info[1].split("-")[0].lower().replace(".", "_") == project]
            taken = [self.take_over(info, folder) for info in own]
            if all(taken) and (taken or source != folder):
                yield source

    def redirect_paths(self):
        sources = list(self.sources())
        before = list(sys.path)
        sys.path[:] = [self.moved(path) for path in before]
        at = next((at for at, path in enumerate(sys.path) if os.path.basename(path) in SITE_FOLDERS), len(sys.path))
        sys.path[at:at] = [path for path in sources if path not in sys.path[:at]]
        left = [path for path in before if path not in sys.path]
        if left:
            sys.meta_path.append(CheckoutMetadata(left))
        # A .pth file may have made namespace packages already.
        for module in list(sys.modules.values()):
            paths = getattr(module, "__dict__", {}).get("__path__")
            if isinstance(paths, list):
                paths[:] = [self.moved(path) for path in paths]
        sys.path_hooks.insert(0, self.path_hook)
        sys.path_importer_cache.clear()

    def path_hook(self, path):
        """Covers paths that are added later, and the folders that hold hidden files."""
        target = self.moved(path)
        hides = any(inside(path, file) for file in self.hidden)
        if target == path and not hides:
            raise ImportError
        for hook in sys.path_hooks:
            if hook != self.path_hook:
                try:
                    return RedirectedFinder(hook(target), self) if hides else hook(target)
                except ImportError:
                    pass
        return NoModules()

    def redirect_finders(self):
        """Editable installs that use an import hook. Setuptools' and those of `editables` keep a table of paths."""
        for at, finder in enumerate(sys.meta_path):
            name = getattr(finder, "__module__", "")
            if "editable" not in name:
                continue
            module = sys.modules.get(name)
            tables = [getattr(module, "MAPPING", None), getattr(finder, "_redirections", None)]
            for table in filter(None, tables):
                table.update({key: self.moved(path) for key, path in table.items()})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [self.moved(path) for path in paths]
            sys.meta_path[at] = RedirectedFinder(finder, self)


class NoModules:
    """For a folder of the checkout that the tree does not have."""

    def find_spec(self, name, target=None):
        return None


class RedirectedFinder:
    """Another finder, without the hidden files, and with the tree's files for those of a checkout."""

    def __init__(self, finder, redirection):
        self._finder = finder
        self._redirection = redirection

    def __getattr__(self, name):
        return getattr(self._finder, name)

    def find_spec(self, name, *args, **kwargs):
        spec = self._finder.find_spec(name, *args, **kwargs)
        if spec is None or not spec.has_location:
            return spec
        origin = self._redirection.moved(spec.origin)
        if origin in self._redirection.hidden or (inside(self._redirection.tree, origin) and not os.path.exists(origin)):
            return None
        if origin == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, origin)


class CheckoutMetadata:
    """`setup.py develop` keeps a project's entry points beside its sources, where git ignores them."""

    def __init__(self, paths):
        self.paths = paths

    def find_spec(self, name, path=None, target=None):
        return None

    def find_distributions(self, context=None):
        from importlib.metadata import DistributionFinder, MetadataPathFinder

        if context is not None and context.path is not sys.path:
            return []
        name = context and context.name
        return MetadataPathFinder.find_distributions(DistributionFinder.Context(name=name, path=self.paths))


def run_next_sitecustomize():
    """Runs the sitecustomize that this one hides."""
    from importlib.machinery import PathFinder

    later = sys.path[sys.path.index(HERE) + 1 :] if HERE in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


def main():
    redirection = Redirection()
    redirection.redirect_paths()
    redirection.redirect_finders()
    if __name__ == "__main__":
        sys.stdout.buffer.write(os.fsencode("".join(redirection.foreign[:1])))
    else:
        run_next_sitecustomize()


main()
