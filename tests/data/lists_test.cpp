// Which delimiter and which columns a list has: read where only one reading is possible, and asked for where not.
#include "core/config/settings.hpp"
#include "core/config/yaml.hpp"
#include "tests/data/samples.hpp"

namespace support {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Lists : public Images {
 protected:
  Lists() {
    for (const char* name : {"a.png", "b.png", "c.png", "mask.png", "a.json", "Rex, asleep.png", "asleep.png", "plain"})
      write(name, numbered_png(1));
  }

  // "NAME=CLASS" for each image, and then why evaluation is refused, if it is. Or else why the list is.
  std::string reading(const std::string& text, const Words& columns = {}) const {
    write("list.csv", text);
    Words assignments;
    for (const std::string& each : columns) assignments.push_back("data.columns." + each);
    try {
      const auto data = core::open_dataset(path("list.csv"), "", core::source_options(assignments));
      std::string result;
      for (const std::string& line : listing(*data)) result += (result.empty() ? "" : " ") + line;
      const bool is_usual = data->why_unlabelled().empty() || data->why_unlabelled() == "its lines hold paths alone";
      return is_usual ? result : result + "\n" + core::render(data->unlabelled_problem("add them"));
    } catch (const core::Refusal& refusal) {
      return refusal.what();
    }
  }

  static std::string repeated(const std::string& line, int count) {
    std::string text;
    while (count-- > 0) text += line;
    return text;
  }
};

TEST_F(Lists, OfPathsAreNeverCutWithinOneWhereverItStands) {
  for (const std::string name : {"Rex, asleep.png", "a;b.png", "a|b.png", "a.png b.png", "# 1.png"}) {
    write(name, numbered_png(1));
    for (const int before : {0, 3, 300}) {
      EXPECT_EQ(reading(repeated("a.png\n", before) + name + "\nb.png\n"),
                repeated("a.png ", before) + name + " b.png");
    }
  }
}

TEST_F(Lists, HaveTheDelimiterOfTheFirstLineThatNeedsOne) {
  for (const char* text :
       {"a.png,cat,\nb.png,dog\n", "a.png\tcat\nb.png dog\n", "a.png cat\nb.png\tdog\n",
        "# see this one, c.png\na.png,cat\nb.png,dog\n", "# path,x,label\na.png,1,cat\nb.png,2,dog\n",
        "path,x,label\n# checked\na.png,1,cat\nb.png,2,dog\n", "path;label;like\na.png;cat;x,c.png\nb.png;dog;\n",
        "a.png;cat\nb.png;dog\n;2 images\n", "notes\tpath\tlabel\n\ta.png\tcat\nblurred\tb.png\tdog\n",
        "path,label\na.png,cat\n\ufeffpath,label\nb.png,dog\n"})
    EXPECT_EQ(reading(text), "a.png=cat b.png=dog") << text;
  EXPECT_EQ(reading("a.png tench, Tinca tinca\nplain 3\n"), "a.png=tench, Tinca tinca plain=3");
  EXPECT_THAT(reading(repeated("a.png\n", 300) + "b.png,dog\n"),
              AllOf(HasSubstr("b.png=dog"), HasSubstr("line 1 has none")));
  EXPECT_THAT(reading("path caption\na.png a \"big\" cat\n"), HasSubstr("(caption), none is headed label"));
  EXPECT_EQ(reading("\ta.png\n\tb.png\n"), "a.png b.png");
  EXPECT_THAT(reading("cat,gone.png\ndog,lost.png\n"), HasSubstr("/gone.png (line 1 of"));
  EXPECT_THAT(reading(repeated("cat,a.png\n", 99) + "b.png\n"),
              HasSubstr("names an image in column 1 of line 100, expected it in column 2"));
}

TEST_F(Lists, TakeLabelsFromTheOnlyColumnThatCanHoldThem) {
  for (const char* text :
       {"path,x,y,species\na.png,1,2,cat\nb.png,3,4,dog\n", "x,y\na.png,cat\nb.png,dog\n",
        "path,y,fold\na.png,cat,1\nb.png,dog,1\n", "path,category,label\na.png,pet,cat\nb.png,pet,dog\n",
        "path,class_id,class_name\na.png,7,cat\nb.png,3,dog\n", "id,path,breed\n1,a.png,cat\n2,b.png,dog\n",
        "image,mask,breed\na.png,mask.png,cat\nb.png,mask.png,dog\n",
        "notes,photo,copy,label\na.json,a.png,a.png,cat\na.json,b.png,b.png,dog\n"})
    EXPECT_EQ(reading(text), "a.png=cat b.png=dog") << text;
  for (const std::string heading : {"label", "class", "category"})
    EXPECT_EQ(reading("path," + heading + "\na.png,0.5\nb.png,1\n"), "a.png=0.5 b.png=1");
  EXPECT_EQ(reading("path,label,caption\na.png,cat,a cat, sitting\nb.png,dog,a dog\n"), "a.png=cat b.png=dog");
}

TEST_F(Lists, AdviseNoColumnThatIsOnlyAGuess) {
  for (const char* text : {"path,split\na.png,train\n", "path,x,y\na.png,1,2\n", "0\t7\ta.png\n"})
    EXPECT_THAT(reading(text), HasSubstr("data.columns.label=COLUMN")) << text;
}

TEST_F(Lists, WithUnclearLabelsHaveNoneUntilTheColumnIsNamed) {
  struct Case {
    std::string text;
    std::string why;
    std::string column;
    std::string labelled;
  };
  for (const auto& [text, why, column, labelled] : std::vector<Case>{
           {"path,x,y,breed\na.png,1,2,pug\n", "(x, y, breed), none is headed label", "breed", "a.png=pug"},
           {"a.png,7,pug\n", "(2, 3), none is headed label", "3", "a.png=pug"},
           {"path,class,species\na.png,bird,emu\nb.png,bird,kea\n", "class, species give different", "class",
            "b.png=bird"},
           {"path,label,label\na.png,1,1\nb.png,1,2\n", "columns 2, 3 give different classes", "2", "b.png=1"},
           {"path,weight\na.png,1\nb.png,2.5\n", "weight holds measurements such as '2.5'", "weight", "b.png=2.5"},
           {"path;target\na.png;0,5\nb.png;NaN\n", "target holds measurements such as '0,5'", "target", "a.png=0,5"},
           {"path,label\n" + repeated("a.png,cat\n", 300) + "b.png,dog, big\n", "line 302 has more cells", "label",
            "=dog"},
           {repeated("a.png,cat\n", 300) + "b.png,dog, big\n", "(2, 3), none is headed label", "2", "b.png=dog"}}) {
    EXPECT_THAT(reading(text),
                AllOf(Not(HasSubstr(".png=")), HasSubstr(why), HasSubstr("data.columns.label=" + column)));
    EXPECT_THAT(reading(text, {"label=" + column}), HasSubstr(labelled));
  }
}

TEST_F(Lists, WithSeveralColumnsOfImagesAreRefusedUntilOneIsNamed) {
  const std::string table = "left,Right Eye,label\na.png,b.png,cat\n";
  EXPECT_THAT(reading(table), AllOf(HasSubstr("has images in the columns left, Right Eye, expected one"),
                                    HasSubstr("--set data.columns.path=left")));
  for (const char* name : {"path=Right Eye", "path=right_eye", "path=2"})
    EXPECT_EQ(reading(table, {name}), "b.png=cat");
  EXPECT_EQ(reading("left,right,age\n(png),(png),(years)\na.png,b.png,3\n", {"path=right", "label=age"}), "b.png=3");
  EXPECT_THAT(reading("a.png mask.png\n"), HasSubstr("--set data.columns.path=1"));
  EXPECT_EQ(reading("\ufeffleft;right\r\n\"a.png\";b.png\r\n", {"path=left", "label=right"}), "a.png=b.png");
}

TEST_F(Lists, SayWhatIsWrongWithTheColumnsThatAreNamed) {
  const std::string table = "file,breed\na.png,pug\n";
  EXPECT_THAT(reading(table, {"path=flie"}), AllOf(HasSubstr("0 columns for data.columns.path, which is 'flie'"),
                                                   HasSubstr("its headings are file, breed"), HasSubstr("path=file")));
  EXPECT_THAT(reading(table, {"path=breed"}), HasSubstr("names no image in column breed"));
  for (const char* name : {"label=bread", "label=3", "label=0", "label=file"})
    EXPECT_THAT(reading(table, {name}), AllOf(Not(HasSubstr(".png=")), HasSubstr("data.columns.label=breed")));
  EXPECT_THAT(reading("a.png,pug\n", {"label=breed"}), HasSubstr("it has no header"));
  EXPECT_THAT(reading(table, {"lable=breed"}),
              AllOf(HasSubstr("data.columns.lable is not a key"), HasSubstr("closest: label")));
  EXPECT_EQ(reading("a.png\nb.png\n", {"path=file", "label=breed"}), "a.png b.png");
}

TEST_F(Lists, GiveTheTrueReasonWhyALabelIsNoClass) {
  EXPECT_THAT(reading("a.png,1\nb.png,-1\n"), HasSubstr("line 2 has '-1', and a negative number stands for no label"));
  for (const std::string other : {"tabby\u00a0cat", "tabby  cat", "Tabby cat."})
    EXPECT_THAT(reading("a.png,tabby cat\nb.png," + other + "\n"), HasSubstr("spells a class both as"));
}

TEST(DataColumns, AreStoredOnlyWhereTheyAreSet) {
  const auto stored = [](const std::string& data, core::Problems& problems) {
    const core::Node config =
        core::parse_yaml("data: " + data, std::make_shared<const core::Source>("run.yaml"), problems);
    return core::read_settings(config, problems).written["data"];
  };
  core::Problems problems;
  for (const char* data : {"{train: a}", "{train: a, columns: {}}", "{train: a, columns: {label: null}}"})
    EXPECT_EQ(stored(data, problems).find("columns"), nullptr) << data;
  EXPECT_EQ(stored("{train: a, columns: {label: 3}}", problems)["columns"]["label"].text, "3");
  EXPECT_TRUE(problems.empty());
  stored("{train: a, columns: breed}", problems);
  EXPECT_THAT(core::names_of(problems, &core::Problem::text),
              ElementsAre(HasSubstr("data.columns is 'breed', expected a mapping")));
}

}  // namespace
}  // namespace support
