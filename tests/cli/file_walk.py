"""`python file_walk.py SEED` makes random calls on the files of the working folder, and prints what each gave."""

import errno
import os
import random
import shutil
import stat
import sys

NAMES = "abcd"
chance = random.Random(int(sys.argv[1]))
TOP = os.getcwd()


def any_path():
    path = "/".join(chance.choices(NAMES, k=chance.choice((1, 1, 2, 2, 3))))
    return chance.choice((path, path, path, f"{TOP}/{path}", f"a/../{path}", f"./{path}"))


def write(path, mode):
    with open(path, mode) as file:
        return file.write(str(chance.random())[: chance.randint(1, 9)])


def read(path):
    with open(path) as file:
        return file.read()


def describe(status):
    return stat.filemode(status.st_mode)[0] + "*" * stat.S_ISREG(status.st_mode) * status.st_size


def visit(path):
    os.chdir(path)
    try:
        return os.path.relpath(os.getcwd(), TOP), sorted(os.listdir()), write(chance.choice(NAMES), "a")
    finally:
        os.chdir(TOP)


def through_a_descriptor(path):
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.close(os.open(chance.choice(NAMES), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, dir_fd=folder))
        os.unlink(chance.choice(NAMES), dir_fd=folder)
        return sorted(os.listdir(folder))
    finally:
        os.close(folder)


def tree(folder):
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    return {
        entry.name: os.readlink(entry) if entry.is_symlink() else tree(entry) if entry.is_dir() else read(entry)
        for entry in entries
    }


CALLS = {
    "write": lambda path: write(path, "w"),
    "append": lambda path: write(path, "a"),
    "update": lambda path: write(path, "r+"),
    "create": lambda path: write(path, "x"),
    "read": read,
    "truncate": lambda path: os.truncate(path, 2),
    "chmod": lambda path: os.chmod(path, 0o750),
    "utime": lambda path: os.utime(path, (1, 1)),
    "mkdir": os.mkdir,
    "makedirs": os.makedirs,
    "rmdir": os.rmdir,
    "unlink": os.unlink,
    "rmtree": shutil.rmtree,
    "rename": lambda path: os.rename(path, any_path()),
    "link": lambda path: os.link(path, any_path()),
    "symlink": lambda path: os.symlink(chance.choice(NAMES), path),
    "stat": lambda path: describe(os.stat(path)),
    "lstat": lambda path: describe(os.lstat(path)),
    "list": lambda path: sorted(os.listdir(path)),
    "visit": visit,
    "descriptor": through_a_descriptor,
}

for _ in range(150):
    name, path = chance.choice(list(CALLS)), any_path()
    try:
        outcome = CALLS[name](path)
    except OSError as error:
        # Where a call with two paths has two faults, file systems differ in which they name.
        outcome = "refused" if name in ("rename", "link") else errno.errorcode.get(error.errno)
    print(name, path.replace(TOP, ""), outcome)
print(tree("."))
