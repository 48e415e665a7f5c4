#include "call/catalog.h"

#include <mxkit/ops.h>

#include "call/names.h"
#include "core/check.h"
#include "core/status.h"

/* NULL past the end. */
static const mxk_signature *signature_at(int index) {
    for (const mxk_op *const *op = mxk_ops; *op; op++)
        if (index-- == 0) return &(*op)->signature;
    for (const mxk_dialect *const *each = mxk_dialects; *each && index >= 0;
         index -= (*each++)->count)
        if (index < (*each)->count) return &(*each)->signatures[index];
    return NULL;
}

static mxk_status refuse_name(const char *name) {
    mxk_name_list valid = {0};
    const mxk_signature *each;
    for (int i = 0; (each = signature_at(i)); i++) mxk_list_name(&valid, each->name, each->alias);
    return MXK_FAIL(MXK_ERROR_VALUE, "there is no op \"%.64s\"; there are %s", name, valid.text);
}

mxk_status mxk_find_signature(const char *name, const mxk_signature **signature) {
    MXK_TRY(mxk_check_not_null("op", name));
    for (const mxk_op *const *op = mxk_ops; *op; op++) {
        *signature = &(*op)->signature;
        if (mxk_is_name((*signature)->name, name)) return MXK_OK;
    }
    for (const mxk_dialect *const *each = mxk_dialects; *each; each++) {
        for (int i = 0; i < (*each)->count; i++) {
            *signature = &(*each)->signatures[i];
            if (mxk_is_name((*signature)->name, name) || mxk_is_name((*signature)->alias, name))
                return MXK_OK;
        }
    }
    return refuse_name(name);
}

int mxk_op_count(void) {
    int count = 0;
    while (signature_at(count)) count++;
    return count;
}

static mxk_status check_index(const char *name, int index, int count) {
    if (index >= 0 && index < count) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_VALUE, "%s is %d; it must be from 0 to %d", name, index, count - 1);
}

static mxk_status describe_op(int op, mxk_op_info *info) {
    MXK_TRY(check_index("op", op, mxk_op_count()));
    const mxk_signature *signature = signature_at(op);
    MXK_TRY(MXK_CHECK_SIZE("info", info, MXK_OP_INFO));
    *info = (mxk_op_info){
        .size = sizeof *info,
        .name = signature->name,
        .alias = signature->alias,
        .maps_to = signature->targets,
        .slot_count = signature->slot_count,
    };
    return MXK_OK;
}

static mxk_arg default_of(const mxk_signature *signature, const mxk_slot *slot) {
    if (!mxk_has_default(slot)) return (mxk_arg){0};
    const double value = mxk_default_of(signature, slot);
    if (slot->choices)
        return mxk_arg_string(slot->name, mxk_choice_name(slot->choices, (int32_t)value));
    return slot->type == MXK_ARG_INT ? mxk_arg_int(slot->name, (int64_t)value)
                                     : mxk_arg_float(slot->name, value);
}

static mxk_status describe_slot(int op, int index, mxk_slot_info *info) {
    MXK_TRY(check_index("op", op, mxk_op_count()));
    MXK_TRY(check_index("slot", index, signature_at(op)->slot_count));
    const mxk_slot *slot = &signature_at(op)->slots[index];
    MXK_TRY(MXK_CHECK_SIZE("info", info, MXK_SLOT_INFO));
    *info = (mxk_slot_info){
        .size = sizeof *info,
        .name = slot->name,
        .alias = slot->alias,
        .type = slot->type,
        .optional = (slot->flags & MXK_OPTIONAL) != 0,
        .is_list = (slot->flags & MXK_LIST) != 0,
        .takes_number = (slot->flags & MXK_OR_NUMBER) != 0,
        .dtypes = slot->dtypes,
        .strided_dtypes = slot->strided_dtypes,
        .choices = slot->choices ? slot->choices->names : NULL,
        .default_value = default_of(signature_at(op), slot),
    };
    return MXK_OK;
}

mxk_status mxk_op_describe(int op, mxk_op_info *info) {
    return mxk_report(__func__, describe_op(op, info));
}

mxk_status mxk_slot_describe(int op, int slot, mxk_slot_info *info) {
    return mxk_report(__func__, describe_slot(op, slot, info));
}
