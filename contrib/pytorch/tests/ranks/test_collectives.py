"""Each collective gives gloo's result, or where gloo lacks it, the one worked out from all inputs."""

import itertools

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import ReduceOp

INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def values(shape, dtype=torch.float32, seed=0, rank=None):
    """Small whole numbers, so that sums are exact in any order."""
    rank = dist.get_rank() if rank is None else rank
    generator = torch.Generator().manual_seed(1000 * seed + rank)
    numbers = torch.randint(0, 2 if dtype == torch.bool else 6, (2, *shape), generator=generator)
    return torch.complex(*numbers.float()) if dtype.is_complex else numbers[0].to(dtype)


def strided(tensor):
    """The same values, transposed in memory and with gaps."""
    if tensor.dim() == 0:
        return tensor
    spread = torch.empty((*tensor.shape[::-1], 2), dtype=tensor.dtype)[..., 0]
    return spread.permute(*range(tensor.dim())[::-1]).copy_(tensor)


def everyone():
    return range(dist.get_world_size())


def wide(shape):
    return (shape[0] * dist.get_world_size(), *shape[1:])


# Each takes make(shape, seed), and returns its work and the tensors to compare.


def all_reduce(make, shape, **how):
    tensor = make(shape, 0)
    return dist.all_reduce(tensor, **how), [tensor]


def reduce(make, shape, **how):
    tensor = make(shape, 0)
    return dist.reduce(tensor, 1, **how), [tensor] if dist.get_rank() == 1 else []


def broadcast(make, shape, **how):
    tensor = make(shape, 0)
    return dist.broadcast(tensor, 1, **how), [tensor]


def all_gather(make, shape, **how):
    outputs, tensor = [make(shape, 1) for _ in everyone()], make(shape, 0)
    return dist.all_gather(outputs, tensor, **how), [*outputs, tensor]


def all_gather_single(make, shape, **how):
    output, tensor = make(wide(shape), 1), make(shape, 0)
    return dist.all_gather_single(output, tensor, **how), [output, tensor]


def reduce_scatter(make, shape, **how):
    output, inputs = make(shape, 9), [make(shape, peer) for peer in everyone()]
    return dist.reduce_scatter(output, inputs, **how), [output]


def reduce_scatter_single(make, shape, **how):
    output, tensor = make(shape, 1), make(wide(shape), 0)
    return dist.reduce_scatter_single(output, tensor, **how), [output, tensor]


def gather(make, shape, **how):
    outputs = [make(shape, 1) for _ in everyone()] if dist.get_rank() == 1 else None
    return dist.gather(make(shape, 0), outputs, 1, **how), outputs or []


def scatter(make, shape, **how):
    inputs = [make(shape, peer) for peer in everyone()] if dist.get_rank() == 1 else None
    output = make(shape, 9)
    return dist.scatter(output, inputs, 1, **how), [output]


def all_to_all(make, shape, **how):
    outputs, inputs = [make(shape, 9) for _ in everyone()], [make(shape, p) for p in everyone()]
    if "group" in how:  # gloo's, whose older releases lack the form with lists
        output = torch.stack(outputs)
        return dist.all_to_all_single(output, torch.stack(inputs), **how), [*output, *inputs]
    return dist.all_to_all(outputs, inputs, **how), outputs + inputs


def all_to_all_single(make, shape, **how):
    output, tensor = make(wide(shape), 1), make(wide(shape), 0)
    return dist.all_to_all_single(output, tensor, **how), [output, tensor]


def all_to_all_uneven(make, shape, **how):
    rank = dist.get_rank()
    sends = [shape[0] * ((rank + 2 * peer) % 3) for peer in everyone()]
    receives = [shape[0] * ((peer + 2 * rank) % 3) for peer in everyone()]
    output, tensor = make((sum(receives), *shape[1:]), 1), make((sum(sends), *shape[1:]), 0)
    return dist.all_to_all_single(output, tensor, receives, sends, **how), [output, tensor]


REDUCING = [all_reduce, reduce, reduce_scatter, reduce_scatter_single]
MOVING = [broadcast, all_gather, all_gather_single, gather, scatter]
MOVING += [all_to_all, all_to_all_single, all_to_all_uneven]


def outcome(collective, dtype, shape, layout=torch.clone, **how):
    work, tensors = collective(lambda s, seed: layout(values(s, dtype, seed)), shape, **how)
    assert (work is not None) == how.get("async_op", False)
    if work:
        work.wait()
    return tensors


def assert_same(ours, theirs, note=""):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, msg=lambda text: f"{note}: {text}")


@pytest.mark.parametrize("collective", REDUCING + MOVING)
def test_equals_gloo(collective, gloo):
    cases = [(dtype, (5, 3)) for dtype in [*INTEGERS, *FLOATS, torch.bool]]
    cases += [(torch.float32, shape) for shape in [(1,), (300, 257)]]
    for dtype, shape in cases:
        expected = outcome(collective, dtype, shape, group=gloo)
        for layout, async_op in itertools.product([torch.clone, strided], [False, True]):
            ours = outcome(collective, dtype, shape, layout, async_op=async_op)
            assert_same(ours, expected, (dtype, shape, layout, async_op))


@pytest.mark.parametrize("collective", REDUCING)
def test_operators_equal_gloo(collective, gloo, rank, size, monkeypatch):
    def by_hand(output, tensor, **how):
        dist.all_reduce(total := tensor.clone(), **how)
        output.copy_(total.chunk(size)[rank])

    bitwise = [ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR]
    ordered = [ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX]
    cases = [(torch.float32, op) for op in ordered]
    cases += itertools.product([torch.int32, torch.bool], ordered + bitwise)
    for dtype, op in cases:
        with monkeypatch.context() as patch:  # gloo's own always adds, in older releases
            patch.setattr(
                dist, "reduce_scatter", lambda out, ins, **how: by_hand(out, torch.cat(ins), **how)
            )
            patch.setattr(dist, "reduce_scatter_single", by_hand)
            theirs = outcome(collective, dtype, (9, 2), op=op, group=gloo)
        assert_same(outcome(collective, dtype, (9, 2), op=op), theirs, (dtype, op))


@pytest.mark.parametrize("collective", REDUCING)
def test_average_and_scaled_sum(collective, gloo, size):
    total = outcome(collective, torch.float32, (7,), group=gloo)[:1]
    average = outcome(collective, torch.float32, (7,), op=ReduceOp.AVG)[:1]
    torch.testing.assert_close(average, [tensor / size for tensor in total])
    scaled = outcome(collective, torch.float32, (7,), op=dist._make_nccl_premul_sum(0.5))[:1]
    assert_same(scaled, [tensor / 2 for tensor in total])


@pytest.mark.parametrize("collective", REDUCING + MOVING)
def test_other_types_and_empty_tensors(collective):
    expected = outcome(collective, torch.float32, (4, 2))
    dtypes = [torch.int16] + ([torch.float8_e4m3fn, torch.uint32] if collective in MOVING else [])
    for dtype in dtypes:
        assert_same([t.float() for t in outcome(collective, dtype, (4, 2))], expected, dtype)
    complexes = outcome(collective, torch.complex64, (4, 2), strided)
    assert_same([t.real for t in complexes], expected)
    imaginary = collective(lambda s, seed: values(s, torch.complex64, seed).imag, (4, 2))[1]
    assert_same([t.imag for t in complexes], imaginary)
    for shape in [(0,), (2, 0)]:
        assert all(t.numel() == 0 for t in outcome(collective, torch.float32, shape))


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_float8_is_added_in_float32_and_rounded_once(dtype, rank):
    seeded = (torch.Generator().manual_seed(peer) for peer in everyone())
    inputs = torch.stack([torch.randn(5000, generator=each) for each in seeded]).to(dtype).float()
    for op, expected in [(ReduceOp.SUM, inputs.sum(0)), (ReduceOp.MAX, inputs.amax(0))]:
        tensor = inputs[rank].to(dtype)
        dist.all_reduce(tensor, op)
        assert_same(tensor.float(), expected.to(dtype).float(), op)


@pytest.mark.parametrize("async_op", [False, True])
@pytest.mark.parametrize("sparse_dims", [1, 2])
def test_sparse_equals_gloo(async_op, sparse_dims, gloo, rank):
    def run(group):
        # Rank 0 has no entry, and the others have each of theirs twice.
        tensor = (values((40, 3)) * (values((40, 1), seed=1) < 2 * rank)).to_sparse(sparse_dims)
        tensor = torch.sparse_coo_tensor(
            tensor.indices().repeat(1, 2),
            torch.cat([tensor.values()] * 2),
            tensor.shape,
            check_invariants=True,
        )
        if work := dist.all_reduce(tensor, group=group, async_op=async_op):
            assert_same(work.get_future().wait()[0].to_dense(), tensor.to_dense())
        return tensor.to_dense()

    assert_same(run(None), run(gloo))


def test_sparse_shapes_must_agree(group, rank):
    with pytest.raises(ValueError, match="has another"):
        dist.all_reduce(torch.ones(2 + (rank == 1)).to_sparse(), group=group)


def test_uneven_lists(rank, size):
    blocks = [values((2 * peer,), rank=peer) for peer in everyone()]
    outputs = [torch.empty_like(block) for block in blocks]
    dist.all_gather(outputs, blocks[rank])
    assert_same(outputs, blocks)

    output = torch.empty(2 * rank)
    dist.reduce_scatter(output, blocks)
    assert_same(output, blocks[rank] * size)

    outputs = [torch.empty(2 * rank + peer) for peer in everyone()]
    dist.all_to_all(outputs, [values((2 * peer + rank,), seed=peer) for peer in everyone()])
    assert_same(outputs, [values((2 * rank + p,), seed=rank, rank=p) for p in everyone()])


@pytest.mark.parametrize("shift", [0, 1])
def test_input_inside_the_output(shift, rank, size):
    count, place = 50_000, (rank + shift) % size
    inputs = [values((size, count), rank=peer) for peer in everyone()]
    whole = inputs[rank].clone()
    dist.all_gather_single(whole, whole[place])
    assert_same(whole, torch.stack([inputs[p][(p + shift) % size] for p in everyone()]))
    whole = inputs[rank].clone()
    dist.reduce_scatter_single(whole[place], whole)
    assert_same(whole[place], sum(inputs)[rank])
    whole = inputs[rank].clone()
    dist.all_to_all_single(whole, whole)
    assert_same(whole, torch.stack(inputs)[:, rank])


def test_unusual_tensors(rank, size):
    scalar, leaf = torch.tensor(2.0), torch.ones(3, 2).t().requires_grad_()
    with torch.inference_mode():
        inference = torch.ones(3, 2).t()
    for tensor in (scalar, leaf, inference):
        expected = tensor.detach() * size
        dist.all_reduce(tensor, async_op=True).wait()
        assert_same(tensor.detach(), expected)

    tensor = torch.tensor(7.0).expand(4) if rank == 0 else torch.zeros(4)
    dist.broadcast(tensor, 0)
    assert tensor.tolist() == [7] * 4
    tensor = torch.tensor([1 + 2j]).conj() if rank == 0 else torch.zeros(1, dtype=torch.complex64)
    output = torch.zeros(1, dtype=torch.complex64)
    dist.reduce_scatter(output, [tensor] * size)
    assert output.item() == 1 - 2j


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_coalesced_forms(gloo, size):
    def run(group):
        summed = [values((3,)), values((2, 2), seed=1)]
        dist.all_reduce_coalesced(summed, group=group)
        lists = [[torch.empty(3), torch.empty(2, 2)] for _ in everyone()]
        dist.all_gather_coalesced(lists, [values((3,)), values((2, 2), seed=1)], group=group)
        gathered, scattered = [torch.empty(size * n) for n in (1, 4)], [torch.empty(2)]
        with dist._coalescing_manager(group):
            for output in gathered:
                dist.all_gather_single(output, values((len(output) // size,)), group)
        with dist._coalescing_manager(group):
            dist.reduce_scatter_single(scattered[0], values((2 * size,)), group=group)
        return summed, lists, gathered, scattered

    assert_same(run(dist.group.WORLD), run(gloo))


def test_functional_collectives(gloo, size):
    def run(group):
        tensor = values((2 * size, 3))
        pending = functional.all_reduce(tensor, "sum", group)
        dist.all_reduce(pending, group=group)
        return [
            pending + 0,
            functional.all_gather_single(tensor, 0, group) + 0,
            functional.reduce_scatter_single(tensor, "sum", 0, group) + 0,
            functional.all_to_all_single(tensor, None, None, group) + 0,
            functional.broadcast(tensor, 1, group) + 0,
        ]

    assert_same(run(dist.group.WORLD), run(gloo))


def test_objects_equal_gloo(gloo, rank, size):
    def run(group):
        mine = {"rank": rank, "text": "é" * 1000 * rank}
        gathered, shared, scattered = [None] * size, [mine, rank], [None]
        at_root, passed = [None] * size if rank == 1 else None, [mine]
        dist.all_gather_object(gathered, mine, group)
        dist.broadcast_object_list(shared, 1, group)
        dist.gather_object(mine, at_root, 1, group)
        dist.scatter_object_list(scattered, gathered[::-1] if rank == 1 else None, 1, group)
        if rank < 2:
            (dist.send_object_list if rank else dist.recv_object_list)(passed, 1 - rank, group)
        return gathered, shared, at_root, scattered, passed

    assert run(None) == run(gloo)


@pytest.mark.parametrize("local", [False, True])
def test_new_group(local, groups_of_some_ranks, rank, size):
    members = [size - 2, size - 1]
    if local and rank not in members:
        return
    pair = dist.new_group(members, use_local_synchronization=local)
    if rank in members:
        total, last = torch.tensor([rank]), torch.tensor([rank])
        dist.all_reduce(total, group=pair)
        dist.broadcast(last, size - 1, pair)
        assert (total.item(), last.item()) == (sum(members), size - 1)
        assert dist.get_backend(pair) == pair.name() == "infiniccl"
        dist.destroy_process_group(pair)


def test_group_of_one(rank):
    alone, all_groups = dist.new_subgroups(1)
    tensor = torch.tensor([rank])
    dist.all_reduce(tensor, group=alone)
    assert tensor.item() == rank
    for each in all_groups:
        dist.destroy_process_group(each)
