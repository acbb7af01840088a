// Installing from archives and servers that are not to be trusted, beside other jobs, and under kills.
#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "tests/packs/team.hpp"
#include "tests/support/listener.hpp"

namespace pack_tests {
namespace {

using support::Listener;

struct Member {
  std::string path;
  std::string bytes = "x";
  unsigned type = AE_IFREG;
  std::string link{};  // of a regular file, a hard one
  int64_t hole = 0;    // after its bytes
};

class PackInstall : public Team {
 protected:
  PackInstall() { publish("pack"); }

  // The sound pack, and then these.
  void write_tar(std::vector<Member> members, const std::string& top = "") const {
    for (const std::string& name : list("pack")) members.insert(members.begin(), {top + name, read("pack/" + name)});
    const std::unique_ptr<archive, decltype(&archive_write_free)> tar(archive_write_new(), archive_write_free);
    archive_write_set_format_pax(tar.get());
    ASSERT_EQ(archive_write_open_filename(tar.get(), path("pack.tar").c_str()), ARCHIVE_OK);
    for (const Member& member : members) {
      const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                                archive_entry_free);
      archive_entry_set_pathname(entry.get(), member.path.c_str());
      archive_entry_set_mode(entry.get(), member.type | 0644);
      archive_entry_set_size(entry.get(), std::ssize(member.bytes) + member.hole);
      if (member.hole > 0) archive_entry_sparse_add_entry(entry.get(), 0, std::ssize(member.bytes));
      if (!member.link.empty())
        (member.type == AE_IFLNK ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry.get(),
                                                                                           member.link.c_str());
      ASSERT_EQ(archive_write_header(tar.get(), entry.get()), ARCHIVE_OK);
      archive_write_data(tar.get(), member.bytes.data(), member.bytes.size());
    }
  }

  void expect_nothing_written(const std::string& source, const std::string& text) const {
    fs::create_directory(path("tmp"));
    const auto before = tree("");
    EXPECT_THAT(user({"pack", "install", source}, {"TMPDIR=" + path("tmp").string()}), Exits(2, text));
    EXPECT_EQ(tree(""), before);
  }

  Finished install_from(const Listener& server, const std::string& response, const std::string& user = "") const {
    support::Process process(command({"pack", "install", "http://" + user + server.place + "/team.tar"}), path());
    process.wait_until([&] { return server.has_caller(); });
    server.answer(response);
    return process.wait();
  }
};

TEST_F(PackInstall, ATarAsPeopleMakeItGivesTheSameFiles) {
  for (const std::string top : {"", "./", "team-1.0/", "dist/team/"}) {
    write_tar(
        {{top + "._marker.so"}, {top + ".DS_Store"}, {top + "README.md"}, {top + ".git/config"}, {"._" + top + "x"}},
        top);
    EXPECT_THAT(user({"pack", "install", "pack.tar"}), Exits(0, "installed; use it with --plugins team@1.0"));
    EXPECT_EQ(tree("home/packs/team@1.0"), tree("pack"));
    EXPECT_THAT(user({"pack", "remove", "team"}), Exits(0));
    EXPECT_EQ(list("home/packs"), Words{});
  }
}

TEST_F(PackInstall, AHostileArchiveIsRefusedAndWritesNothing) {
  const std::string outside = path("escaped");
  const std::vector<std::pair<std::vector<Member>, std::string>> archives = {
      {{{"../escaped"}}, "points outside the pack"},
      {{{"a/../../../escaped"}}, "points outside the pack"},
      {{{outside}}, "points outside the pack"},
      {{{".door", "", AE_IFLNK, path()}, {".door/escaped"}}, "'.door' is a link"},
      {{{"twin", "", AE_IFREG, "marker.so"}}, "'twin' is a link"},
      {{{"pipe", "", AE_IFIFO}}, "neither a file nor a folder"},
      {{{"./marker.so"}}, "holds 'marker.so' twice"},
      {{{"deep/extra.so"}}, "does not list"},
      {{{std::string(2000, 'a')}}, "past the limit of 1024 bytes"},
      {{{.path = ".hole", .hole = packs::kMaxPackBytes}}, "past the limit of 256 MiB"},
      {{{.path = ".files/hole", .hole = packs::kMaxDataBytes}}, "past the limit of 8 GiB"},
      {std::vector<Member>(1100, {"folder", "", AE_IFDIR}), "past the limit of 1024 entries"}};
  for (const auto& [members, text] : archives) {
    write_tar(members);
    expect_nothing_written("pack.tar", text);
  }
  write_tar({});
  const std::string sound = read("pack.tar");
  for (const auto& [bytes, text] : {std::pair{sound.substr(0, 5000), "cut off"},
                                    {"<html>", "not a tar"},
                                    {support::gzipped(support::gzipped(sound)), "compressed once"}}) {
    write("pack.tar", bytes);
    expect_nothing_written("pack.tar", text);
  }
}

TEST_F(PackInstall, AFolderPastTheLimitIsNotRead) {
  fs::resize_file(path("pack/marker.so"), packs::kMaxPackBytes + 1);
  EXPECT_THAT(user({"pack", "install", "pack"}), Exits(2, "past the limit", "256 MiB"));
}

TEST_F(PackInstall, AServerIsBelievedOnlyAsFarAsTheSignature) {
  write_tar({});
  const Listener server("127.0.0.1");
  const Finished missing = install_from(server, "HTTP/1.0 404 Not Found\r\n\r\n", "me:hush@");
  EXPECT_THAT(missing, Exits(2, "404"));
  EXPECT_THAT(missing.err, testing::Not(testing::HasSubstr("hush")));
  EXPECT_THAT(install_from(server, "HTTP/1.0 200 OK\r\nContent-Length: 9999999999\r\n\r\n"),
              Exits(2, "past the limit"));
  EXPECT_THAT(install_from(server, "HTTP/1.0 302 Found\r\nLocation: http://" + server.place + "/a\r\n\r\n"),
              Exits(2, "http"));
  EXPECT_FALSE(server.has_caller());
  std::string tar = read("pack.tar");
  tar.at(tar.find("Writes a constant")) = 'w';
  EXPECT_THAT(install_from(server, "HTTP/1.0 200 OK\r\n\r\n" + tar), Exits(2, "has been changed"));
  EXPECT_EQ(list("home/packs"), Words{});
  EXPECT_THAT(install_from(server, "HTTP/1.0 200 OK\r\n\r\n" + read("pack.tar")), Exits(0, "signed by platform"));
}

TEST_F(PackInstall, PlainHttpIsOnlyForLocalhost) {
  const Listener server("127.0.0.2");
  expect_nothing_written("http://" + server.place + "/team.tar", "it is not https");
  EXPECT_FALSE(server.has_caller());
}

TEST_F(PackInstall, AVersionKeepsItsBytes) {
  publish_and_install();
  const auto before = tree("home/packs");
  EXPECT_THAT(user({"pack", "install", "pack"}), Exits(0, "already installed"));
  publish("pack", {.hooks = {"marker_2", "second"}});
  EXPECT_THAT(user({"pack", "install", "pack"}),
              Exits(2, "other bytes are installed as team@1.0", "pack remove team@1.0"));
  EXPECT_EQ(tree("home/packs"), before);
  publish_and_install({.version = "2"});
  EXPECT_THAT(user({"pack", "remove", "team"}), Exits(2, "team@2, team@1.0"));
}

TEST_F(PackInstall, ANewKeyCanSignTheSameBytesAndPinsStillHold) {
  const std::string digest = publish_and_install();
  publish("pack", {}, other_key_);
  EXPECT_THAT(user({"trust", "add", "other.pub"}), Exits(0));
  EXPECT_THAT(user({"pack", "install", "pack"}), Exits(0));
  EXPECT_THAT(user({"trust", "revoke", "platform", "--reason", "retired"}), Exits(0));
  EXPECT_THAT(check({"--plugins", "team@" + digest}), Exits(0, "signed by other"));
}

TEST_F(PackInstall, OfManyJobsAtOnceOneWinsAndAllAgreeWithIt) {
  publish("rival", {.hooks = {"marker_2", "second"}});
  const Words sources = {"pack", "rival"};
  std::list<support::Process> jobs;
  for (size_t i = 0; i < 16; ++i) jobs.emplace_back(command({"pack", "install", sources[i % 2]}), path());
  std::vector<Finished> ends;
  for (support::Process& job : jobs) ends.push_back(job.wait());
  const size_t winner = tree("home/packs/team@1.0") == tree("pack") ? 0 : 1;
  EXPECT_EQ(tree("home/packs/team@1.0"), tree(sources[winner]));
  for (size_t i = 0; i < ends.size(); ++i) EXPECT_THAT(ends[i], i % 2 == winner ? Exits(0) : Exits(2, "other bytes"));
  EXPECT_EQ(
      std::ranges::count_if(ends, [](const Finished& end) { return end.out.find("\ninstalled") != std::string::npos; }),
      1);
  EXPECT_EQ(list("home/.packs.partial"), Words{});
}

TEST_F(PackInstall, KeysThatManyJobsAddAtOnceAreAllKept) {
  std::list<support::Process> jobs;
  for (int i = 0; i < 12; ++i)
    jobs.emplace_back(command({"trust", "add", packs::SecretKey::generate().public_key().line()}), path());
  for (support::Process& job : jobs) EXPECT_THAT(job.wait(), Exits(0));
  EXPECT_EQ(support::Json::parse(user({"trust", "list", "--json"}).out).back()["signers"].size(), 13);
}

TEST_F(PackInstall, AKillLeavesTheStoreAsItWas) {
  publish_and_install({.version = "0.9"});
  const auto before = tree("home/packs");
  publish_with("pack", "second", read("pack/second.so") + std::string(1 << 20, '\0'));
  // A limit on the size of files kills it at a known point: within its first file, and within its last.
  for (const char* blocks : {"1", "500"}) {
    const Words limited = {"sh", "-c", "ulimit -c 0; ulimit -f $0; exec \"$@\"", blocks};
    EXPECT_EQ(support::run(limited + command({"pack", "install", "pack"}), path()).status, 128 + SIGXFSZ);
    EXPECT_EQ(tree("home/packs"), before);
  }

  // What the kills left beside the store goes once it is old.
  const Words left = list("home/.packs.partial");
  ASSERT_EQ(left.size(), 2);
  fs::last_write_time(path("home/.packs.partial/" + left[0]),
                      fs::file_time_type::clock::now() - std::chrono::hours(48));
  EXPECT_THAT(user({"pack", "install", "pack"}), Exits(0));
  EXPECT_EQ(list("home/.packs.partial"), Words{left[1]});
  EXPECT_EQ(tree("home/packs/team@1.0"), tree("pack"));
}

}  // namespace
}  // namespace pack_tests
