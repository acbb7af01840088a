// A step of the CUDA build: compile_kernels SOURCE.cu OUTPUT.cpp. It uses NVRTC, which comes with pip's torch, so the
// build needs no CUDA toolkit. The output holds the source's code for each element type and GPU.
#include <nvrtc.h>

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <vector>

namespace {

void write_image(std::ostream& out, int element, int generation, const std::string& code) {
  out << "{" << element << ", " << generation << ", \"";
  for (const char byte : code)
    out << '\\' << std::oct << std::setw(3) << std::setfill('0') << int{static_cast<unsigned char>(byte)};
  out << std::dec << "\"},\n";
}

template <class GetSize, class Get>
std::string text_of(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  get_size(program, &size);
  std::string text(size, '\0');
  get(program, text.data());
  return text;
}

bool compile(const std::filesystem::path& source, int element, int generation, std::ostream& out) {
  std::string text = "#include \"arguments.hpp\"\nusing namespace core;\n";
  for (const std::string& name :
       std::vector<std::string>{"intrinsics.cuh", "vectors.cuh", "sweep.cuh", source.filename()})
    text += "#include \"" + name + "\"\n";
  const std::vector<std::string> options = {"-std=c++17", "-default-device", "-DELEMENT=" + std::to_string(element),
                                            "-arch=sm_" + std::to_string(generation) + "0",
                                            "-I" + source.parent_path().string()};
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, text.c_str(), "kernels", 0, nullptr, nullptr);
  if (nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data()) != NVRTC_SUCCESS) {
    std::cerr << text_of(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str();
    return false;
  }
  write_image(out, element, generation, text_of(program, nvrtcGetCUBINSize, nvrtcGetCUBIN));
  // The driver compiles this for a GPU that came later.
  if (generation == 9) write_image(out, element, 0, text_of(program, nvrtcGetPTXSize, nvrtcGetPTX));
  nvrtcDestroyProgram(&program);
  return true;
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return 2;
  std::ofstream out(words[2]);
  out << "#include \"core/engine/cuda/kernel_images.hpp\"\nstatic const bool is_added = core::add_kernel_images({\n";
  for (int element = 0; element < 3; ++element) {
    if (!compile(words[1], element, 8, out) || !compile(words[1], element, 9, out)) return 1;
  }
  out << "});\n" << std::flush;
  return out ? 0 : 1;
}
