# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Prints the named types that the public headers declare, and those of the probe's abi_* pointers.
python
def print_members(path, aggregate, base):
    for field in aggregate.fields():
        position = base + field.bitpos
        name = f"{path}.{field.name}" if field.name else path
        if field.type.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION) and not field.type.tag:
            print_members(name, field.type, position)
        # Padding is there to be given a meaning later.
        elif not name.rsplit(".", 1)[-1].startswith("reserved"):
            bits = f", bits {position % 8}+{field.bitsize}" if field.bitsize else ""
            print(f"member {name} = at {position // 8}, size {field.type.sizeof}{bits}, {field.type}")


probe = gdb.lookup_global_symbol("main").symtab
for symbol in probe.static_block():
    if not symbol.symtab or not symbol.symtab.filename.startswith(("uapi/", "lib/include/")):
        continue
    if symbol.type.code == gdb.TYPE_CODE_ENUM:
        for field in symbol.type.fields():
            print(f"enumerator {field.name} = {field.enumval}")
    elif symbol.type.code == gdb.TYPE_CODE_TYPEDEF:
        print(f"typedef {symbol.name} = {symbol.type.target()}")
    elif symbol.type.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION) and symbol.type.sizeof:
        print(f"size {symbol.name} = {symbol.type.sizeof}")
        print_members(symbol.name, symbol.type, 0)

for symbol in probe.global_block():
    if symbol.name.startswith("abi_"):
        print(f"function {symbol.name[4:]} = {symbol.type.target()}")
end
