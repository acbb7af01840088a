// All of lib/sslrun/unicode.so; sources/unicode.hpp says why it is apart.
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>

#include <string>

extern "C" __attribute__((visibility("default"))) void sslrun_normalise(std::string& text, bool folds) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* const form =
      folds ? icu::Normalizer2::getNFKCCasefoldInstance(status) : icu::Normalizer2::getNFCInstance(status);
  if (U_FAILURE(status) != 0) return;
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  form->normalizeUTF8(0, text, sink, nullptr, status);
  if (U_SUCCESS(status) != 0) text = std::move(result);
}
