/* Programs with long kernels of many blocks:  cutting SCENARIO [VARIANT]
 * Each fails unless every block is queued once, and prints figures for the suite to judge. */
#ifndef TESTS_HOSTS_CUTTING_CUTTING_H
#define TESTS_HOSTS_CUTTING_CUTTING_H

#include "tests/sim/grids.h"

#define LONG_NS (60 * SIM_MS)

typedef void scenario(const char *variant);

scenario launch_each_shape, load_each_way, change_constant, change_shared_memory, turn_short;
scenario vary_speed, alternate_lengths, run_one_kernel, run_long_waves, run_beside_renderer,
    interrupt_one_kernel, jump_out_of_one_kernel, jump_from_local_signal_stack;
scenario end_code, launch_from_threads, take_turns, launch_in_wrong_context, fork_while_loading;
scenario intrude, fail_twin, end_code_during_launch, overwrite_argument, reset_in_handler;
scenario launch_beside_resident, give_reason, copy_constant_beside_waiter, copy_beside_held_cut;
scenario unload_before_twin_loads, allocate_in_two_handlers;
scenario cut_beside_vanished_threads, launch_blocks_that_meet;
scenario launch_again_and_again, warm_up_first, allocate_beside_scratch, launch_in_full_memory,
    launch_behind_waiter, launch_many_behind_waiter, allocate_before_releasing, outlast_loans,
    suspend_beside_capture;
scenario jump_beside_waiter, stall_beside_waiter, call_in_handler_beside_waiter,
    end_code_of_queued_cut;

#endif
