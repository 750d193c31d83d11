from flatir.script import T


@T.ir_module
class Module:
    @T.prim_func(private=True)
    def step(x: T.int64) -> T.int64:
        return x // 2 if x % 2 == 0 else 3 * x + 1

    @T.prim_func
    def flight(start: T.int64) -> T.Tuple(T.int32, T.int64):
        assert start > 0, ("ValueError", ["the start must be positive"])
        x = start
        steps, peak = 0, start
        while x != 1:
            x = Module.step(x)
            steps += 1
            peak = T.max(peak, x)
        return steps, peak
