// A program for an Ascend card: nothing in it knows of mxkit. Only its link line does.
//
//   c++ client.cpp $(pkg-config --cflags --libs mxkit-aclnn)
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_dynamic_mx_quant_v3.h"

namespace {

void check(int status) {
    if (status == ACL_SUCCESS) return;
    std::fprintf(stderr, "error %d: %s\n", status, aclGetRecentErrMsg());
    std::exit(EXIT_FAILURE);
}

// A contiguous tensor in device memory, which starts as a copy of `host`.
template <typename Element> class DeviceTensor {
  public:
    DeviceTensor(const std::vector<Element> &host, const std::vector<int64_t> &shape,
                 aclDataType dtype)
        : bytes_(host.size() * sizeof(Element)) {
        check(aclrtMalloc(&memory_, bytes_, ACL_MEM_MALLOC_HUGE_FIRST));
        check(aclrtMemcpy(memory_, bytes_, host.data(), bytes_, ACL_MEMCPY_HOST_TO_DEVICE));
        std::vector<int64_t> strides(shape.size(), 1);
        for (size_t d = shape.size() - 1; d > 0; d--) strides[d - 1] = strides[d] * shape[d];
        tensor_ = aclCreateTensor(shape.data(), shape.size(), dtype, strides.data(), 0,
                                  aclFormat::ACL_FORMAT_ND, shape.data(), shape.size(), memory_);
    }
    DeviceTensor(const DeviceTensor &) = delete;
    DeviceTensor &operator=(const DeviceTensor &) = delete;
    ~DeviceTensor() {
        aclDestroyTensor(tensor_);
        aclrtFree(memory_);
    }

    const aclTensor *get() const { return tensor_; }

    void print(const char *name) const {
        std::vector<Element> host(bytes_ / sizeof(Element));
        check(aclrtMemcpy(host.data(), bytes_, memory_, bytes_, ACL_MEMCPY_DEVICE_TO_HOST));
        std::printf("%s =", name);
        for (const Element element : host) std::printf(" %d", element);
        std::printf("\n");
    }

  private:
    size_t bytes_;
    void *memory_ = nullptr;
    aclTensor *tensor_ = nullptr;
};

void quantise(aclrtStream stream) {
    // 0, 8, 64 and 512 in bfloat16: one short block, whose scale is padded to a pair.
    const DeviceTensor<uint16_t> x({0, 0x4100, 0x4280, 0x4400}, {1, 4}, aclDataType::ACL_BF16);
    const DeviceTensor<uint8_t> y({255, 255, 255, 255}, {1, 4}, aclDataType::ACL_FLOAT8_E4M3FN);
    const DeviceTensor<uint8_t> mxscale({255, 255}, {1, 1, 2}, aclDataType::ACL_FLOAT8_E8M0);

    char round_mode[] = "rint";
    const int64_t axis = -1, blocksize = 32, scale_alg = 1;
    const double dst_type_max = 0, max_low_bound = 0.5;
    uint64_t workspace_size = 0;
    aclOpExecutor *executor;
    check(aclnnDynamicMxQuantV3GetWorkspaceSize(
        x.get(), axis, round_mode, aclDataType::ACL_FLOAT8_E4M3FN, blocksize, scale_alg,
        dst_type_max, max_low_bound, y.get(), mxscale.get(), &workspace_size, &executor));

    void *workspace = nullptr;
    if (workspace_size > 0)
        check(aclrtMalloc(&workspace, workspace_size, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclnnDynamicMxQuantV3(workspace, workspace_size, executor, stream));
    check(aclrtSynchronizeStream(stream));
    if (workspace != nullptr) check(aclrtFree(workspace));

    y.print("y");
    mxscale.print("mxscale");
}

} // namespace

int main() {
    const int32_t device = 0;
    aclrtStream stream;
    check(aclInit(nullptr));
    check(aclrtSetDevice(device));
    check(aclrtCreateStream(&stream));
    quantise(stream);
    check(aclrtDestroyStream(stream));
    check(aclrtResetDevice(device));
    check(aclFinalize());
}
