// Each way of storing images, as it is really found.
#include "core/data/sources/packed_format.hpp"
#include "core/data/sources/registry.hpp"
#include "tests/data/samples.hpp"

namespace support {
namespace {

using namespace std::string_literals;
using reference::Picture;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Sources = Images;

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

TEST_F(Sources, AFolderAsRealDisksHaveItGivesTheSameClassesAndOrder) {
  write_classes("clean", {"cat", "dog", "émeu"}, 3);
  shell(
      "cp -r clean real; cd real; mkdir empty; ln -s .. cat/up; ln -s ../.. cat/out; ln -s nowhere dog/gone.jpg; "
      "mkfifo dog/pipe.png;"
      "mv dog/13.png ..; ln -s ../../13.png dog");
  for (const char* name : {".DS_Store", "cat/._10.png", "cat/.ipynb_checkpoints/10.png", "__MACOSX/cat/10.png",
                           "cat/@eaDir/10.png", "cat/Thumbs.db", "cover.png"})
    write("real/"s + name, numbered_png(0));
  for (const char* name : {"README.md", "cat/notes.txt", "dog/notes.TXT", "docs/desktop.ini"})
    write("real/"s + name, "BMW is no image, whatever it starts with");
  const auto clean = open("clean");
  const auto real = open("real");
  EXPECT_THAT(listing(*clean),
              ElementsAre("cat/10.png=cat", "cat/11.png=cat", "cat/12.png=cat", "dog/13.png=dog", "dog/14.png=dog",
                          "dog/15.png=dog", "émeu/16.png=émeu", "émeu/17.png=émeu", "émeu/18.png=émeu"));
  EXPECT_EQ(listing(*real), listing(*clean));
  EXPECT_EQ(real->identity(), clean->identity());
  EXPECT_EQ(clean->passed_over(), "");
  EXPECT_THAT(real->passed_over(),
              HasSubstr("passed over 17 entries: hidden (6), .txt (2), folder without images (2), looping link (2)"));
}

TEST_F(Sources, PhotographsBesideSubFoldersAreAllKeptAndHaveNoClasses) {
  write_classes("pictures", {"", "holiday", "work/old"}, 2);
  EXPECT_THAT(listing(*open("pictures")), ElementsAre("10.png", "11.png", "holiday/12.png", "holiday/13.png",
                                                      "work/old/14.png", "work/old/15.png"));
  write("films/a.mov", "a film");
  EXPECT_THAT(refusal_of("films"),
              AllOf(HasSubstr("films holds no images"), HasSubstr("passed over 1 entry: .mov (1)")));
  EXPECT_THAT(refusal_of("pictures/10.png"), HasSubstr("name the folder"));
}

TEST_F(Sources, AreKnownByTheirContentAndNotTheirPlace) {
  write_classes("a", {"cat", "dog"}, 2);
  shell("cp -r a b; find \"$PWD/a\" -name '*.png' | sort >list.txt; tar -cf a.tar --sort=name a");
  const std::string identity = open("a")->identity();
  for (const char* same : {"b", "list.txt", "a.tar"}) EXPECT_EQ(open(same)->identity(), identity) << same;
  write("b/dog/13.png", numbered_png(99));
  EXPECT_NE(open("b")->identity(), identity);
}

TEST_F(Sources, LabelsAreMatchedByName) {
  write_classes("train", {"2", "10", "7"}, 1);
  write_classes("test", {"010", "7"}, 1);
  const auto train = open("train");
  const auto test = open("test");
  EXPECT_THAT(train->classes(), ElementsAre("2", "7", "10"));
  test->match_labels_to(*train);
  EXPECT_EQ(test->label(0), 2);
  EXPECT_EQ(test->label(1), 1);
}

TEST_F(Sources, AFileListReadsAlikeHoweverItWasSaved) {
  for (const char* name : {"a/one.png", "a/two, again.png", "b/três 3.png"}) write("lists/"s + name, numbered_png(1));
  const std::string table = "a/one.png|3\na/two, again.png|big cat\nb/três 3.png|3\n";
  const std::string commas = "a/one.png,3\n\"a/two, again.png\",big cat\nb/três 3.png,3\n";
  const std::u16string wide = u"\ufeffpath\tlabel\r\na/one.png\t3\r\na/two, again.png\tbig cat\r\nb/três 3.png\t3\r\n";
  const Words forms = {
      table,
      commas,
      replaced(table, "|", " "),
      replaced(table, "|", "\t"),
      replaced(table, "|", " ; "),
      replaced(table, "/", "\\"),
      replaced(commas, "\n", "\r"),
      replaced(commas, "\n", ",,\r\n,,,\r\n"),
      replaced(commas, ",3", ",3.0"),
      replaced(commas, ",3", ",3.00e+00"),
      commas.substr(0, commas.size() - 1),
      "\ufeffFile,Class\r\n" + replaced(commas, "\n", "\r\n"),
      "sep=;\n" + replaced(table, "|", ";"),
      "My images\n\nimage,animal\n" + commas + "\n\n",
      "# a/old.png,1\n" + commas + "# the end\n",
      "\"a/one.png\",\"3\"\n\"a/two, again.png\",\"big cat\"\n\"b/três 3.png\",\"3\"\n",
      "3,a/one.png\nbig cat,\"a/two, again.png\"\n3,b/três 3.png\n",
      ",name,kind\n0,a/one.png,3\n1,\"a/two, again.png\",big cat\n2,b/três 3.png,3\n",
      "note;path;Label\n\"two\nlines; \"\"quoted\"\"\";a/one.png;3\n;a/two, again.png;big cat\nx;b/três 3.png;3\n",
      std::string(reinterpret_cast<const char*>(wide.data()), 2 * wide.size())};
  for (const std::string& form : forms) {
    write("lists/list.csv", form);
    EXPECT_THAT(listing(*open("lists/list.csv")),
                ElementsAre("a/one.png=3", "a/two, again.png=big cat", "b/três 3.png=3"))
        << form;
  }
  for (const char* form : {"a/one.png\na/two, again.png\nb/três 3.png\n",
                           "path\r\na/one.png\r\n\"a/two, again.png\"\r\n b/três 3.png \r\n"}) {
    write("lists/list.txt", form);
    EXPECT_THAT(listing(*open("lists/list.txt")), ElementsAre("a/one.png", "a/two, again.png", "b/três 3.png")) << form;
  }
}

TEST_F(Sources, AFileListSaysWhatIsMissingOrUnclear) {
  write("a.png", numbered_png(1));
  write("list.csv", "a.png,cat\n\nb.png,dog\na.png,\n");
  const auto data = open("list.csv");
  ASSERT_EQ(data->flaws().size(), 1);
  EXPECT_THAT(data->flaws()[0].text, AllOf(HasSubstr("b.png (line 3 of "), HasSubstr("does not exist")));
  EXPECT_EQ(data->why_unlabelled(), "line 4 has none");
  write("list.csv", "a.png,1\na.png,NaN\n");
  EXPECT_EQ(open("list.csv")->why_unlabelled(), "line 2 has none");
  write("list.csv", "a.png,cat\na.png,Cat.\na.png,a\na.png,A\n");
  EXPECT_EQ(open("list.csv")->why_unlabelled(), "it spells a class both as 'Cat.' and as 'cat'");
  write("list.csv", "a.png,1\ncaf\xe9.png,2\n");
  EXPECT_THAT(refusal_of("list.csv"), HasSubstr("line 2 that is not UTF-8"));
  write("list.csv", "path,width,height\na.png,16,12\n");
  EXPECT_THAT(open("list.csv")->why_unlabelled(), HasSubstr("none is headed label"));
}

TEST_F(Sources, ShardsReadAlikeInEveryFormOfTar) {
  const std::string deep = std::string(90, 'd') + "/" + std::string(40, 'e') + "/";
  for (const int number : {0, 1, 2}) {
    const std::string key = "in/" + deep + std::to_string(number);
    write(key + ".cls", std::to_string(number % 2) + "\n");
    write(key + ".json", "{}");
    write(key + ".png", numbered_png(number));
    write(key + ".seg.png", numbered_png(9));
  }
  write("in/" + deep + "._0.png", "from a Mac");
  for (const std::string format : {"ustar", "gnu", "pax"}) {
    shell("F=" + format +
          "; mkdir $F; cd in; tar --format=$F -cf ../$F/s-09.tar */*/._* */*/[01].*;"
          "tar --format=$F -cf ../$F/s-10.tar */*/2.*");
    for (const char* way : {"", "/s-{09..10}.tar", "/*.tar"}) {
      const auto data = open(format + way);
      EXPECT_THAT(listing(*data), ElementsAre("s-09.tar#" + deep + "0.png=0", "s-09.tar#" + deep + "1.png=1",
                                              "s-10.tar#" + deep + "2.png=0"));
      EXPECT_EQ(decoded(*data, 2).values, decoded({numbered_png(2)}).values);
      EXPECT_THAT(data->passed_over(), HasSubstr("7 entries"));
    }
  }
  const std::string shard = read("ustar/s-09.tar");
  write("joined.tar", shard + read("gnu/s-10.tar"));
  EXPECT_EQ(open("joined.tar")->size(), 3);
  for (const size_t size : {1024, 1300}) {
    write("cut.tar", shard.substr(0, size));
    EXPECT_THAT(refusal_of("cut.tar"), HasSubstr("cut.tar is cut off"));
  }
  EXPECT_THAT(refusal_of("*-images-idx3-ubyte"), HasSubstr("stands for several files"));
  EXPECT_THAT(refusal_of("gnu/s-{09..11}.tar"), HasSubstr("s-11.tar: No such file"));
}

TEST_F(Sources, ShardsKeepAnyNameAndPassOverLinksAndFilesWithHoles) {
  const Words names = {"BMW_0000001.png", "caf\xe9.png", "três 猫.png", "tre\u0302s.png"};
  for (size_t i = 0; i < names.size(); ++i) write("in/" + names[i], numbered_png(static_cast<int>(i)));
  shell("cd in; ln BMW* hard.png; ln -s nowhere soft.png; truncate -s 1M holes.png");
  for (const std::string format : {"gnu", "pax"}) {
    shell("cd in; tar --sparse --format=" + format + " -cf ../shard BMW* caf* h*.png soft.png trê* tre*");
    const auto data = open("shard");
    ASSERT_EQ(data->size(), std::ssize(names)) << format;
    for (int i = 0; i < data->size(); ++i) {
      EXPECT_EQ(data->name(i), "shard#" + names[i]);
      EXPECT_EQ(decoded(*data, i).values, decoded({numbered_png(i)}).values);
    }
    EXPECT_THAT(data->passed_over(), HasSubstr("link or special file (3)"));
  }
}

TEST_F(Sources, AShardThatIsCutOrDamagedAnywhereIsRefused) {
  write("0.png", numbered_png(0));
  write("1.png", numbered_png(1).substr(0, 10) + std::string(1014, 0));
  shell("tar --format=v7 -b1 -cf old 0.png 1.png; tar --format=pax -b1 -cf s.tar 0.png 1.png");
  EXPECT_EQ(open("old")->size(), 2);
  const std::string shard = read("s.tar");
  for (size_t size = 256; size < shard.size() - 512; size += 256) {
    write("cut.tar", shard.substr(0, size));
    EXPECT_THAT(refusal_of("cut.tar"), HasSubstr("cut.tar is cut off")) << size;
  }
  write("s.tar", std::string(shard).replace(shard.rfind("1.png"), 1, "2"));
  EXPECT_THAT(refusal_of("s.tar"), HasSubstr("s.tar is damaged"));
}

TEST_F(Sources, AFolderOfImagesMayStillHoldTheArchiveThatItCameFrom) {
  write_classes("photos", {"cat", "dog"}, 2);
  shell("tar -cf photos.tar photos/cat; mv photos.tar photos");
  EXPECT_EQ(open("photos")->contents().kind, "class folders");
}

TEST_F(Sources, CifarBatchesArePlanesWithALabelInFront) {
  const auto record = [](const std::string& labels) {
    return labels + std::string(1024, 51) + std::string(1024, 102) + "\xff" + std::string(1023, 0);
  };
  for (char batch = 1; batch <= 5; ++batch)
    write("ten/data_batch_" + std::to_string(batch) + ".bin", record({batch}) + record({0}));
  write("ten/batches.meta.txt", "airplane\nautomobile\nbird\ncat\ndeer\ndog\nfrog\nhorse\nship\ntruck\n\n");
  const auto ten = open("ten");
  ASSERT_EQ(ten->size(), 10);
  EXPECT_EQ(listing(*ten)[8], "data_batch_5.bin#0=dog");
  const Picture expected = Picture::of(32, 32, 3, [](int64_t y, int64_t x, int64_t channel) {
    return std::array{0.2, 0.4, x + y == 0 ? 1.0 : 0}.at(channel);
  });
  EXPECT_EQ(decoded(*ten, 9).values, expected.values);
  write("test.bin", record({19, 99}));
  EXPECT_THAT(listing(*open("test.bin")), ElementsAre("test.bin#0=99"));
  write("test.bin", std::string(3073, 0));
  EXPECT_THAT(listing(*open("test.bin")), ElementsAre("test.bin#0=0"));
  write("test.bin", record({10}));
  EXPECT_THAT(refusal_of("test.bin"), HasSubstr("record 0 has the label 10"));
  write("ten/data_batch_3.bin", record({1}).substr(1));
  EXPECT_THAT(refusal_of("ten"), HasSubstr("data_batch_3.bin is cut off"));
}

TEST_F(Sources, ArraysReadAlikeInAnyLayoutAndDepth) {
  const Picture second = Picture::of(6, 7, 5, [](int64_t y, int64_t x, int64_t channel) {
    return ((210 + (35 * y) + (5 * x) + channel) % 251) / 255.0;
  });
  for (const char* name : {"u8", "u8-channels-first", "u16-big-endian", "f32-fortran"})
    EXPECT_LT(reference::distance(decoded(*open(sample_path("arrays/"s + name + ".npy")), 1), second).most, 1e-7)
        << name;
  EXPECT_THAT(listing(*open(sample_path("arrays/u8.npy"))), ElementsAre("u8.npy#0=10", "u8.npy#1=9"));
  write("x_train.npy", npy("|u1", "(2, 5, 5, 9)", std::string(450, 0)));
  write("y_train.npy", npy("<i2", "(2, 1)", "\x07\0\xff\xff"s));
  EXPECT_EQ(open("x_train.npy")->shape(), (core::ImageShape{5, 5, 9}));
  EXPECT_THAT(listing(*open("x_train.npy")), ElementsAre("x_train.npy#0=7", "x_train.npy#1"));
}

TEST_F(Sources, ArraysThatAreNoImagesAreRefused) {
  for (const auto& [bytes, text] : std::vector<std::pair<std::string, std::string>>{
           {npy("<c8", "(1, 1, 1)", "12345678"), "holds complex numbers"},
           {npy("|O", "(1, 1, 1)", "1"), "holds text, objects or records"},
           {npy("|u1", "(2, 2)", "1234"), "has the shape [2, 2], expected [images, height, width]"},
           {npy("|u1", "(2, 2, 2)", "1234567"), "is cut off"},
           {npy("|u1", "(4611686018427387904, 2, 2)", "1234"), "is cut off"},
           {npy("|u1", "(0, 2, 2)", ""), "no values"}}) {
    write("a.npy", bytes);
    EXPECT_THAT(refusal_of("a.npy"), HasSubstr(text));
  }
  write("a.npy", npy("<f4", "(1, 1, 1)", "\0\0\xc0\x7f"s));
  EXPECT_THAT([&] { decoded(*open("a.npy"), 0); }, testing::ThrowsMessage<core::BadImage>(HasSubstr("NaN")));
}

TEST_F(Sources, PackedFilesOfVersionOneStillOpen) {
  const auto files = open(sample_path("v1-files.images"));
  EXPECT_THAT(listing(*files), ElementsAre("cat/a.png=cat", "dog/b.webp=dog"));
  EXPECT_EQ(decoded(*files, 1).values, decoded({sample("encodings/colour-plain.png")}).values);
  const auto pixels = open(sample_path("v1-pixels.images"));
  const auto source = open(sample_path("arrays/u16-big-endian.npy"));
  EXPECT_EQ(decoded(*pixels, 1).values, decoded(*source, 1).values);
  EXPECT_EQ(pixels->identity(), source->identity());
}

TEST_F(Sources, APackedFileShowsDamageToAnyByteThatItUses) {
  const std::string whole = sample("v1-files.images");
  const auto is_noticed = [&](const std::string& bytes) {
    try {
      const core::Dataset data(core::packed_source().open({.path = {}, .first = {"a.images", bytes}}), "");
      return !data.flaws().empty();
    } catch (const core::Refusal&) {
      return true;
    }
  };
  EXPECT_FALSE(is_noticed(whole));
  size_t unnoticed = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 1;
    unnoticed += is_noticed(damaged) ? 0 : 1;
    ASSERT_TRUE(is_noticed(whole.substr(0, at)));
  }
  const auto padding = [](const char* name) { return -sample(name).size() % core::kPackedAlignment; };
  EXPECT_EQ(unnoticed, padding("encodings/colour-plain.png") + padding("encodings/colour-plain.webp"));
  write("a.images", std::string(whole).replace(8, 1, "\x02"));
  EXPECT_THAT(refusal_of("a.images"), HasSubstr("is a packed file of version 2, expected 1"));
}

}  // namespace
}  // namespace support
