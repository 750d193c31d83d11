# The attention kernels, beside the definition in float64.

from flatir.script import T, range

from ..attention_sm_80 import attention_sm_80
from ..attention_sm_90a import attention_sm_90a
from ..attention_sm_100a import attention_sm_100a

KERNELS = dict(sm_80=attention_sm_80, sm_90a=attention_sm_90a, sm_100a=attention_sm_100a)


def case(kernel, dtype="float16", D=128, causal=False):
    KERNELS[kernel](dtype, D, causal, MAX_BLOCKS=1)

    @T.function
    def reference[H, G, M, N](
        Q: T.Tensor((H, M, D), dtype), K: T.Tensor((G, N, D), dtype), V: T.Tensor((G, N, D), dtype),
        O: T.Tensor((H, M, D), dtype),
    ):
        sums = T.alloc_buffer((D,), "float64")
        for head, i in T.grid(H, M):
            group = head * G // H
            total: T.float64 = 0
            for d in range(D):
                sums[d] = 0
            for j in range(i + 1 + N - M if causal else N):
                score: T.float64 = 0
                for d in range(D):
                    score += T.float64(Q[head, i, d]) * T.float64(K[group, j, d])
                weight = T.exp(score / T.sqrt(T.float64(D)))
                total += weight
                for d in range(D):
                    sums[d] += weight * T.float64(V[group, j, d])
            for d in range(D):
                O[head, i, d] = sums[d] / total if total > 0 else 0.0
