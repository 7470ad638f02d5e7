#include "tests/hosts/cutting/cutting.h"

static const struct {
    const char *name;
    scenario *run;
} scenarios[] = {
    {"shapes", launch_each_shape},
    {"load", load_each_way},
    {"constant", change_constant},
    {"beside", launch_beside_resident},
    {"constant-beside-waiter", copy_constant_beside_waiter},
    {"shared-memory", change_shared_memory},
    {"turn-short", turn_short},
    {"vary-speed", vary_speed},
    {"one-kernel", run_one_kernel},
    {"long-waves", run_long_waves},
    {"alternate", alternate_lengths},
    {"renderer", run_beside_renderer},
    {"interrupt", interrupt_one_kernel},
    {"jump", jump_out_of_one_kernel},
    {"jump-from-local-stack", jump_from_local_signal_stack},
    {"jump-beside-waiter", jump_beside_waiter},
    {"unload-before-twin", unload_before_twin_loads},
    {"two-handlers", allocate_in_two_handlers},
    {"stall-beside-waiter", stall_beside_waiter},
    {"call-in-handler", call_in_handler_beside_waiter},
    {"end-queued", end_code_of_queued_cut},
    {"end-code", end_code},
    {"end-during-launch", end_code_during_launch},
    {"overwrite-argument", overwrite_argument},
    {"reset-in-handler", reset_in_handler},
    {"threads", launch_from_threads},
    {"fail-twin", fail_twin},
    {"reason", give_reason},
    {"turns", take_turns},
    {"intrude", intrude},
    {"held-cut", copy_beside_held_cut},
    {"vanished", cut_beside_vanished_threads},
    {"wrong-context", launch_in_wrong_context},
    {"fork", fork_while_loading},
    {"meet", launch_blocks_that_meet},
    {"again", launch_again_and_again},
    {"warm-up", warm_up_first},
    {"allocate", allocate_beside_scratch},
    {"full-memory", launch_in_full_memory},
    {"behind-waiter", launch_behind_waiter},
    {"many-behind-waiter", launch_many_behind_waiter},
    {"allocate-before-releasing", allocate_before_releasing},
    {"loans", outlast_loans},
    {"beside-capture", suspend_beside_capture},
};

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    setlinebuf(stdout);
    host_open(0);
    ROW_NAMED(scenarios, argv[1])->run(argc > 2 ? argv[2] : "");
    REQUIRE(!sim_violations());
    return 0;
}
