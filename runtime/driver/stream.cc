#include <flatir/runtime/driver/stream.h>

namespace flatir::runtime {

Result<> Stream::open() {
  // CUDA's default stream cannot be captured.
  if (handle_ == nullptr) return {};
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  Capture capture{};
  TRY(call<&Driver::stream_get_capture_info>(driver_, "query the stream", handle_, &status,
                                             &capture.id, &capture.graph, nullptr, nullptr));
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
    return error(Code::Driver, "the stream is being captured, and the capture has already failed");
  if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) capture_ = capture;
  return {};
}

Result<> Stream::allow_waiting(std::string_view reason) const {
  if (!capture_) return {};
  return error(Code::Launch, "the call cannot be captured in a CUDA graph, because {}", reason)
      .note("the host would have to wait for the stream, and a graph holds only the GPU's work");
}

Result<> Stream::wait() const {
  return call<&Driver::stream_synchronize>(driver_, "finish the work on the stream", handle_);
}

Result<> Stream::upload(CUdeviceptr to, const std::byte* from, std::size_t bytes) const {
  return call<&Driver::queue_copy_to_device>(driver_, "copy a tensor in", to, from, bytes, handle_);
}

Result<> Stream::download(std::byte* to, CUdeviceptr from, std::size_t bytes) const {
  return call<&Driver::queue_copy_to_host>(driver_, "copy a tensor out", to, from, bytes, handle_);
}

Result<> Stream::store(CUdeviceptr to, std::uint32_t word) const {
  return call<&Driver::queue_set_words>(driver_, "copy a tensor in", to, word, std::size_t{1},
                                        handle_);
}

}  // namespace flatir::runtime
