/* Reads the other rows of the board into what the fair split needs. The GPU's lock guards it. */
#ifndef SHIM_NEIGHBOURS_H
#define SHIM_NEIGHBOURS_H

#include "shim/pace/fairshare.h"
#include "shim/scopes.h"

struct neighbours {
    bool has_rivals; /* other processes here are held by their caps too */
    bool has_yielders;
    bool has_reserver; /* of another program, at work or not */
    share_t group_cap; /* the lowest that a working member of our group asks for */
    int count;
    struct peer peers[BOARD_ROWS];

    struct followed {
        uint64_t token;
        struct rate unclaimed;
    } followed[BOARD_ROWS];
};

/* `board` and `own` are NULL without a board. */
void neighbours_read(struct neighbours *neighbours, const struct board *board,
                     const struct board_row *own, const struct scopes *scopes, int64_t now);

/* Takes over, and returns, the debts that dead processes of this program have left on this GPU. */
int64_t neighbours_inherit_debt(struct board *board, uint64_t gpu, uint64_t program, int64_t now);

#endif
