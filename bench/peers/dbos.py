from bench.peers import Library


class Adapter(Library):
    module = "dbos"
