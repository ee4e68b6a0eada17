"""Makes Python import the tree that Waybill is checking, in place of any other copy of the project.

Python runs this at start-up, after the .pth files of its environment, because its folder is on PYTHONPATH. An editable
install points at the user's checkout, so each path in a checkout is replaced by the same path in the tree. A regular
install is a copy of older code, so its files are hidden. Run as a script, it prints the first such place that it finds.
"""

import os
import sys
from importlib.machinery import FileFinder, PathFinder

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


def name_of(info):
    return os.path.splitext(os.path.basename(info))[0].split("-")[0].lower().replace(".", "_")


def origin_of(info):
    """The folder or file that a distribution was installed from, if it was one, and whether the install is editable."""
    text = contents(os.path.join(info, "direct_url.json"))
    if "file://" not in text:
        return "", False
    import json
    from urllib.parse import unquote, urlsplit

    origin = json.loads(text)
    return os.path.realpath(unquote(urlsplit(origin["url"]).path)), origin.get("dir_info", {}).get("editable")


def has_namesake(project, folder, source, installed):
    """Whether a package of the project is installed under no name that says so, as when it was copied by hand."""
    own = listing(source) if source != folder else [project, project + ".py"]
    own = {name for name in own if project and name != "__pycache__" and not name.endswith(".egg-info")}
    return any(os.path.basename(path) in own for path in installed)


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

    def counterpart(self, path):
        """The tree's counterpart of a path in a checkout. Any other path is given back."""
        if not isinstance(path, str) or not os.path.isabs(path):
            return path
        real = os.path.realpath(path)
        root = max((root for root in self.roots if inside(root, real)), key=len, default=None)
        if not self.roots.get(root) or any(part in SITE_FOLDERS for part in real[len(root) :].split(os.sep)):
            return path
        return self.roots[root] + real[len(root) :]

    def moved(self, path):
        target = self.counterpart(path)
        if target != path:
            self.foreign.append(path)
        return target

    def take_over(self, info, folder):
        """Deals with one install of the project. False if it was made from this very tree, and may stay."""
        source, editable = origin_of(info)
        # uv builds a project again only when its manifest is touched, as it is before `setup` runs.
        may_be_cached = not editable and contents(os.path.join(info, "INSTALLER")).strip() == "uv"
        if inside(self.tree, source) and (self.set_up or (inside(self.tree, info) and not may_be_cached)):
            return False
        if editable:
            # It may be of another clone, which git does not list as a worktree.
            if source and self.counterpart(source) == source and not inside(self.tree, source):
                self.roots[source] = folder
            return True
        import csv

        site = os.path.dirname(info)
        record = csv.reader(contents(os.path.join(info, "RECORD")).splitlines())
        self.hidden.update(os.path.join(site, row[0]) for row in record if row and row[0].endswith(".py"))
        self.foreign.append(info)
        return True

    def sources(self):
        """The folders to import the project from: those that go before the installed packages, and those that go after."""
        sites = [path for path in sys.path if os.path.basename(path) in SITE_FOLDERS]
        installed = [os.path.join(site, name) for site in sites for name in listing(site)]
        infos = [path for path in installed if path.endswith((".dist-info", ".egg-info"))] if self.projects else []
        origins = {info: self.counterpart(origin_of(info)[0]) for info in infos}
        first, last = [], []
        for project, folder, source in self.projects:
            taken = [self.take_over(info, folder) for info in infos if name_of(info) == project or origins[info] == folder]
            if taken:
                first += [source] if all(taken) else []
            elif folder == self.tree and has_namesake(project, folder, source, installed):
                first.append(source)
            elif source != folder:
                # A project that is not installed must not hide a dependency, or another project of the same tree.
                last.append(source)
        return first, last

    def redirect_paths(self):
        first, last = self.sources()
        before = list(sys.path)
        sys.path[:] = [self.moved(path) for path in before] + last
        at = next((at for at, path in enumerate(sys.path) if os.path.basename(path) in SITE_FOLDERS), len(sys.path))
        sys.path[at:at] = [path for path in first if path not in sys.path[:at]]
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
                    finder = hook(target)
                except ImportError:
                    continue
                if hides and type(finder) is FileFinder:
                    finder.__class__, finder.hidden = HidingFinder, self.hidden
                return finder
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


class HidingFinder(FileFinder):
    """A subclass, because pkgutil and pkg_resources know a finder by its class."""

    def find_spec(self, name, target=None):
        spec = super().find_spec(name, target)
        return None if spec and spec.origin in self.hidden else spec


class RedirectedFinder:
    """Another finder, with the tree's files for those of a checkout."""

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
        if inside(self._redirection.tree, origin) and not os.path.exists(origin):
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
