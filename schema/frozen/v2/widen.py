# Imported by the other two scripts, so that their modules hold a table of source files.


@T.inline
def widen_into(Y, at, codes, scales, code):
    assert at != 7 or T.Cast("int32", code) != -8, "-8 is reserved"
    Y[at] = T.Cast("float32", codes[at]) * T.Cast("float32", scales[at // 4]) + T.Cast("float32", code)
