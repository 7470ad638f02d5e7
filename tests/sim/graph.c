/* Graphs and their executable forms. */
#include "tests/sim/driver.h"

enum { MAX_GRAPHS = 1024 };

static struct CUgraph_st slots[MAX_GRAPHS];
static struct pool pool = POOL(slots);

static struct CUgraphExec_st {
    struct object object;
    struct engine_work total;
} exec_slots[MAX_GRAPHS];
static struct pool exec_pool = POOL(exec_slots);

CUgraph graph_create(void)
{
    return pool_take(&pool, NULL);
}

void graph_add(CUgraph graph, struct engine_work work)
{
    graph->nodes++;
    graph->total.idle_ns += work.idle_ns;
    graph->total.busy_ns += work.busy_ns;
    graph->total.kernels += work.kernels;
}

void graph_destroy_all_of(CUcontext context)
{
    pool_give_all_of(&exec_pool, context);
}

CUresult graph_count_nodes(CUgraph graph, size_t *count)
{
    TRY(pool_check(&pool, graph));
    *count = graph->nodes;
    return CUDA_SUCCESS;
}

CUresult graph_instantiate(CUgraphExec *exec, CUgraph graph)
{
    CUcontext context = NULL;
    TRY(context_resolve(&context));
    TRY(pool_check(&pool, graph));
    *exec = pool_take(&exec_pool, context);
    return *exec ? graph_update(*exec, graph) : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult graph_update(CUgraphExec exec, CUgraph graph)
{
    TRY(pool_check(&exec_pool, exec));
    TRY(pool_check(&pool, graph));
    exec->total = graph->total;
    return CUDA_SUCCESS;
}

CUresult graph_destroy(CUgraph graph)
{
    TRY(pool_check(&pool, graph));
    pool_give(&pool, graph);
    return CUDA_SUCCESS;
}

CUresult graph_destroy_exec(CUgraphExec exec)
{
    TRY(pool_check(&exec_pool, exec));
    pool_give(&exec_pool, exec);
    return CUDA_SUCCESS;
}

CUresult graph_launch(CUgraphExec exec, CUstream stream)
{
    TRY(pool_check(&exec_pool, exec));
    TRY(stream_resolve(&stream));
    return stream_submit(stream, exec->total);
}
