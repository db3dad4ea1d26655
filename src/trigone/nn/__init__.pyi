from . import sam as sam
