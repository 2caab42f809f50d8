"""The gog builds, where only the lanes' users can read or run them."""

from collections.abc import Iterator
from posixpath import dirname

from sendless.converge.resources import Directory, GogBuild, Resource
from sendless.converge.role import role
from sendless.site import layout
from sendless.site.layout import Target

GROUPS = {layout.GOG: layout.GOG_GROUP, layout.GOG_SEND: layout.GOG_SEND_GROUP}


@role("gog builds")
def deploy_gog(target: Target) -> Iterator[Resource]:
    yield Directory(path=layout.OPT)
    for folder in sorted({dirname(build.path) for build in target.builds.values()}):
        yield Directory(path=folder, group=GROUPS[folder], mode=0o750)
    for build in target.builds.values():
        yield GogBuild(path=build.path, group=GROUPS[dirname(build.path)], build=build)
