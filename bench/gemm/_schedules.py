# Three ways for Hopper's blocks to share out a dense GEMM. In each, a block stays on its
# multiprocessor and walks over tiles.

from _hopper import LAUNCH, Block, Consumer, Ring, Stages, Strips, registers, stages_for
from _partials import Partials
from flatir.pieces import BarrierRing, PipelineState, TileScheduler, grouped_tile
from flatir.script import T, Tx, dict


@T.inline
def Tiles(problem, blocks, height, width, depth, cluster, group):
    """Whole tiles, each for one block. A cluster takes tiles one above the other."""
    steps = T.ceildiv(problem.K, depth)
    rows, columns = T.ceildiv(problem.M, height * cluster), T.ceildiv(problem.N, width)
    scheduler = TileScheduler(rows, columns, cluster, group, blocks, problem.batch)

    def corner(block, tile):
        row, column = scheduler.position(tile)
        return (row * cluster + block.rank) * height, column * width

    @T.inline
    def specialise(block, ring, load, consume):
        @T.inline
        def produce():
            state = PipelineState(ring.count, producer=True)
            for tile in scheduler.tiles_of(block.index):
                top, left = corner(block, tile)
                for step in T.serial(steps, unroll=False):
                    load(state, scheduler.item(tile), top, left, step)
                    state.advance()

        @T.inline
        def relay(peer):
            done = PipelineState(ring.count)
            for _ in scheduler.tiles_of(block.index):
                ring.relay(done, peer, steps)

        block.specialise(produce, consume, relay)

    return dict(
        steps=steps, blocks=scheduler.blocks, of=scheduler.tiles_of, item=scheduler.item,
        corner=corner, specialise=specialise,
    )


@T.inline
def cooperative(problem, blocks, height, width, cluster, depth, count, group):
    """Each consumer takes 64 rows of a tile, and stores them during the next one's first steps."""
    CONSUMERS = T.meta_var(max(height // 64, 1))
    tiles = Tiles(problem, blocks, height, width, depth, cluster, group)
    T.device_entry(**LAUNCH)
    block = Block(tiles.blocks, CONSUMERS, cluster)
    pool = T.SMEMPool()
    count = T.meta_var(count or stages_for(problem, CONSUMERS, height, width, depth))
    stages = Stages(problem, pool, count, height, width, depth)
    strips = Strips(problem.D, block, pool, width)
    ring = Ring(problem, block, pool, stages, readers=CONSUMERS)
    block.start(ring.barriers)

    @T.inline
    def consume(consumer):
        product = Consumer(problem, block, ring, consumer * 64, 64, width)
        # The tile before, and where it goes.
        result = registers(64, width, problem.out)
        item: T.int32 = 0
        top: T.int32 = -1
        left: T.int32 = 0
        output = strips.of(consumer)

        # A tile's first product overwrites these, unless K is 0.
        Tx.wg.zero(product.sums)
        for tile in tiles.of(block.index):
            product.start()
            for step in T.serial(strips.count, unroll=True):
                if step < tiles.steps:
                    product.step(step > 0)
                if top >= 0:
                    output.store(result, item, top, left, step, height=height)
            place = tiles.corner(block, tile)
            top = place[0] + consumer * 64
            left = place[1]
            if problem.batch is not None:
                item = tiles.item(tile)
            for step in T.serial(strips.count, tiles.steps, unroll=False):
                product.step(step > 0)
            product.end(tiles.steps > 0)
            problem.finish(Tx.wg, result, product.sums, item, top, left)
        output.store_all(result, item, top, left, height)
        output.finish()

    tiles.specialise(block, ring, ring.load, consume)


@T.inline
def ping_pong(problem, blocks, height, width, cluster, depth, count, group):
    """Two consumers take turns on whole tiles, so one multiplies while the other stores."""
    assert height >= 64, "each consumer needs a tile of 64 rows or more"
    tiles = Tiles(problem, blocks, height, width, depth, cluster, group)
    T.device_entry(**LAUNCH)
    block = Block(tiles.blocks, 2, cluster)
    pool = T.SMEMPool()
    count = T.meta_var(count or stages_for(problem, 2, height, width, depth))
    stages = Stages(problem, pool, count, height, width, depth)
    strips = Strips(problem.D, block, pool, width)
    ring = Ring(problem, block, pool, stages, readers=1)
    # Tile n may start once tile n - 1 has had all its stages. Until then, a wait for one of its own
    # could be mistaken for one of an earlier lap. Each warp says so, lest it miss its next turn.
    turns = BarrierRing(pool, 2, arrivals=4)
    block.start((*ring.barriers, turns))

    @T.inline
    def consume(consumer):
        product = Consumer(problem, block, ring, 0, height, width)
        result = registers(height, width, problem.out)
        output = strips.of(consumer)
        number: T.int32 = 0

        @T.inline
        def pass_turn():
            T.cuda.warp_sync()
            if block.thread % 32 == 0:
                turns.arrive(consumer)

        for tile in tiles.of(block.index):
            if number % 2 == consumer:
                if number > 0:
                    turns.wait(dict(stage=1 - consumer, phase=(number - 1) // 2 % 2))
                product.multiply(tiles.steps, pass_turn)
                top, left = tiles.corner(block, tile)
                problem.finish(Tx.wg, result, product.sums, tiles.item(tile), top, left)
                output.store_all(result, tiles.item(tile), top, left)
            else:
                product.use.skip(tiles.steps)
            number = number + 1
        output.finish()

    tiles.specialise(block, ring, ring.load, consume)


@T.inline
def stream_k(problem, blocks, height, width, cluster, depth, count, group):
    """Whole tiles while there is one for every block. The steps of the rest are shared out evenly,
    so that the last wave leaves no multiprocessor idle."""
    assert cluster == 1 and height >= 64, "stream-K takes single blocks, and 64 rows or more"
    CONSUMERS, FEWEST_STEPS = T.meta_var((height // 64, 4))
    steps = T.ceildiv(problem.K, depth)
    rows, columns = T.ceildiv(problem.M, height), T.ceildiv(problem.N, width)
    tiles = rows * columns if problem.batch is None else rows * columns * problem.batch
    rest = tiles % blocks if steps > FEWEST_STEPS else 0
    whole = tiles - rest
    share = T.max(T.ceildiv(rest * steps, blocks), FEWEST_STEPS)
    # Going from one part to the next changes the block or the tile, so their sum numbers the parts.
    slots = (blocks + rest) * CONSUMERS if rest > 0 else 0
    partials = Partials(rest * CONSUMERS, slots, 64, width, problem.sums)

    T.device_entry(**LAUNCH)
    block = Block(T.min(T.max(whole, T.ceildiv(rest * steps, share)), blocks), CONSUMERS)
    pool = T.SMEMPool()
    count = T.meta_var(count or stages_for(problem, CONSUMERS, height, width, depth))
    stages = Stages(problem, pool, count, height, width, depth)
    strips = Strips(problem.D, block, pool, width)
    ring = Ring(problem, block, pool, stages, readers=CONSUMERS)
    mailboxes = pool.alloc((CONSUMERS,), "int32")
    block.start(ring.barriers)

    @T.inline
    def for_each_part(work):
        """A share is no longer than a tile, so it has parts of two at most."""
        waves, start = whole // blocks + T.int32(block.index < whole % blocks), block.index * share
        for wave in T.serial(waves + 2, unroll=False):
            is_shared = wave >= waves
            late = start // T.max(steps, 1) + wave - waves
            tile = whole + late if is_shared else block.index + wave * blocks
            begin = T.max(start - late * steps, 0) if is_shared else 0
            end = T.min(start + share - late * steps, steps) if is_shared else steps
            if not is_shared or (late < rest and begin < end):
                row, column = grouped_tile(tile % (rows * columns), rows, columns, group)
                item = tile // (rows * columns)
                work(item, row * height, column * width, begin, end, tile - whole)

    @T.inline
    def produce():
        state = PipelineState(ring.count, producer=True)

        @T.inline
        def load(item, top, left, begin, end, late):
            for step in T.serial(begin, end, unroll=False):
                ring.load(state, item, top, left, step)
                state.advance()

        for_each_part(load)

    @T.inline
    def consume(consumer):
        product = Consumer(problem, block, ring, consumer * 64, 64, width)
        result = registers(64, width, problem.out)
        output = strips.of(consumer)
        mailbox = T.decl_buffer((1,), "int32", data=mailboxes.ptr_to([consumer]))

        @T.inline
        def sync():
            T.cuda.warpgroup_sync(1 + consumer)

        @T.inline
        def multiply(item, top, left, begin, end, late):
            product.multiply(end - begin)
            first = late * steps // share
            parts = ((late + 1) * steps - 1) // share - first + 1 if late >= 0 else 1
            if partials.combine(
                dict(scope=Tx.wg, sync=sync, leads=block.thread == 0, mailbox=mailbox),
                product.sums, late * CONSUMERS + consumer, block.index - first, parts,
                lambda part: (first + part + late) * CONSUMERS + consumer,
            ):
                problem.finish(Tx.wg, result, product.sums, item, top + consumer * 64, left)
                output.store_all(result, item, top + consumer * 64, left)

        for_each_part(multiply)
        output.finish()

    block.specialise(produce, consume)
