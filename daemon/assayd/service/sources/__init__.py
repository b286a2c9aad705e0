"""Where spectra come from. Each module has a `Settings`, derived from `config.SourceSettings`."""

SOURCES = {
    "folder": "assayd.service.sources.folder",
    "zmq": "assayd.service.sources.zeromq",
}
