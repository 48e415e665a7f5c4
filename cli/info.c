#include "options.h"
#include "report.h"

void run_info(const options *given) {
    say("mxkit %s", mxk_version());
    say("cpu      %s", mxk_isa_name(mxk_cpu_isa()));
    say("tier     %s%s", mxk_isa_name(given->context.max_isa),
        given->context.max_isa == mxk_cpu_isa() ? "" : " (capped by MXKIT_ISA)");
    say("threads  %d", given->context.threads);
    say("%s", "");
    say("%-15s%-8s%-7s%-12s%s", "op", "device", "dtype", "inputs", "kernel");
    for (int i = 0; i < mxk_kernel_count(); i++) {
        mxk_kernel_info info = MXK_KERNEL_INFO;
        require_ok(mxk_kernel_describe(&given->context, i, &info));
        say("%-15s%-8s%-7s%-12s%s", info.op, mxk_device_name(info.device),
            mxk_dtype_name(info.dtype), info.layout, info.variant);
    }
}
