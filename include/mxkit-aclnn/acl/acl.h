/* The whole of the runtime that mxkit stands in for. */
#ifndef MXKIT_ACL_H
#define MXKIT_ACL_H

#include <acl/acl_base.h>
#include <acl/acl_rt.h>

/* There is nothing to set up, so both always succeed. */
MXK_ACL_API aclError aclInit(const char *configPath);
MXK_ACL_API aclError aclFinalize(void);

#endif
