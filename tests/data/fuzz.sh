# shellcheck shell=bash disable=SC2034,SC2154
# For tools/fuzz: data sets and image files.

targets=(idx cifar npy list tar zip packed exif image)
sources=(tests/data/fuzz_targets.cpp core/data/image.cpp core/data/codecs/*.cpp core/config/{keys,node}.cpp
  core/base/{files,install_paths,problems,shared_library,text}.cpp
  core/data/sources/{cifar,csv_rows,file_pattern,file_table,gzip,idx,labels,list_columns,list_reader}.cpp
  core/data/sources/{npy,npy_file,packed,source,tar,zip_directory}.cpp)
libraries=(-larchive -ljpeg -lpng -ltiff -lwebpdemux -lwebp -lz)

seed() {
  local format files=tests/data/files
  case $1 in
    idx)
      printf '\0\0\10\3\0\0\0\2\0\0\0\2\0\0\0\3%s' twelve-bytes | tee "$2/plain" | gzip >"$2/gzipped"
      ;;
    cifar)
      head -c $((2 * 3073)) /dev/zero >"$2/ten"
      head -c $((2 * 3074)) /dev/zero >"$2/hundred"
      ;;
    npy) cp "$files"/arrays/* "$2" ;;
    list)
      printf 'Title\r\n\r\n,path,label\r\n0,"a/b, c.png",3.0\r\n# x.jpg\r\n' | tee "$2/table" | iconv -t UTF-16 >"$2/wide"
      printf 'a/b c.JPEG big cat\nd\\e.tif\t7\n' >"$2/spaces"
      ;;
    zip) cp "$files/two-members.zip" "$2" ;;
    tar)
      for format in ustar gnu pax; do
        tar --format=$format -b1 -cf "$2/$format" --transform "s|^|$(printf 'folder/%.0s' {1..14})|" "$files/faint-16.png"
      done
      ;;
    packed) cp "$files"/*.images "$2" ;;
    exif) tail -c +25 "$files/encodings/colour-turned-6.jpg" | head -c 40 >"$2/turned" ;;
    image) cp "$files"/encodings/* "$files"/scientific/* "$2" ;;
  esac
}
