// Debian's rocSPARSE multiplies, transposes and solves as the host does, and little of its 1.3 GB is read for that.
// gpus: gfx803 gfx900 gfx90a gfx1030
// tier: full
// cc: -lrocsparse
// prints: sparse results agree
#include "check.h"
#include <rocsparse/rocsparse.h>
#include <fstream>
#include <random>
#include <vector>
using std::vector;

template <class T> T* upload(const vector<T>& values) {
  T* copy = nullptr;
  return hipMalloc(&copy, values.size() * sizeof(T)) || hipMemcpy(copy, values.data(), values.size() * sizeof(T), hipMemcpyDefault) ? nullptr : copy;
}

template <class T> bool equals(const T* found, const vector<T>& wanted) {
  vector<T> copy(wanted.size());
  return !hipMemcpy(copy.data(), found, copy.size() * sizeof(T), hipMemcpyDefault) && copy == wanted;
}

// In KiB. The system maps a few pages around each one that is read.
long resident(const std::string& library) {
  std::ifstream maps("/proc/self/smaps");
  long sum = 0;
  bool is_its = false;
  for (std::string line; getline(maps, line);) {
    if (line.find('-') < line.find(' ')) is_its = line.find(library) != line.npos;
    if (is_its && line.rfind("Rss:", 0) == 0) sum += atol(line.c_str() + 4);
  }
  return sum;
}

int main() {
  // A lower triangle of small whole numbers, so that every sum is exact. A few rows are long.
  const int n = 3000, columns = 20;
  std::mt19937 random(5);
  vector<int> starts{0}, places;
  vector<double> values, x(n), y(n), b(n * columns), c(n * columns);
  for (int row = 0; row < n; row++) {
    for (int at = 0; at < row; at++)
      if (random() % row < (row % 500 == 499 ? 1500 : 6)) places.push_back(at), values.push_back(int(random() % 9) - 4);
    places.push_back(row), values.push_back(2), starts.push_back(places.size());
  }
  for (auto dense : {&x, &b})
    for (double& entry : *dense) entry = int(random() % 15) - 7;
  const int filled = values.size();
  vector<vector<std::pair<int, double>>> by_column(n);
  for (int row = 0; row < n; row++)
    for (int at = starts[row]; at < starts[row + 1]; at++) {
      y[row] += values[at] * x[places[at]];
      for (int j = 0; j < columns; j++) c[j * n + row] += values[at] * b[j * n + places[at]];
      by_column[places[at]].push_back({row, values[at]});
    }
  vector<int> column_starts{0}, rows;
  vector<double> transposed;
  for (auto& column : by_column) {
    for (auto [row, value] : column) rows.push_back(row), transposed.push_back(value);
    column_starts.push_back(rows.size());
  }

  rocsparse_handle handle;
  rocsparse_mat_descr shape;
  rocsparse_mat_info analysis;
  EXPECT(!rocsparse_create_handle(&handle) && !rocsparse_create_mat_descr(&shape) && !rocsparse_create_mat_info(&analysis));
  const auto plain = rocsparse_operation_none;
  const double one = 1, zero = 0, *a = upload(values);
  const int *a_starts = upload(starts), *a_places = upload(places);
  auto fresh = [](int size) { return upload(vector<double>(size, 99)); };

  EXPECT(!rocsparse_dcsrmv_analysis(handle, plain, n, n, filled, shape, a, a_starts, a_places, analysis));
  for (rocsparse_mat_info adaptive : {rocsparse_mat_info(nullptr), analysis}) {
    double* product = fresh(n);
    EXPECT(!rocsparse_dcsrmv(handle, plain, n, n, filled, &one, shape, a, a_starts, a_places, adaptive, upload(x), &zero, product));
    EXPECT(equals(product, y));
  }
  auto floats = [](const vector<double>& doubles) { return vector<float>(doubles.begin(), doubles.end()); };
  const float float_one = 1, float_zero = 0;
  float* product = upload(vector<float>(n * columns));
  EXPECT(!rocsparse_scsrmm(handle, plain, plain, n, columns, n, filled, &float_one, shape, upload(floats(values)), a_starts, a_places,
                           upload(floats(b)), n, &float_zero, product, n));
  EXPECT(equals(product, floats(c)));

  size_t room;
  int *made_rows = upload(places), *made_starts = upload(starts);
  double *made_values = fresh(filled), *solution = fresh(n);
  EXPECT(!rocsparse_csr2csc_buffer_size(handle, n, n, filled, a_starts, a_places, rocsparse_action_numeric, &room));
  EXPECT(!rocsparse_dcsr2csc(handle, n, n, filled, a, a_starts, a_places, made_values, made_rows, made_starts, rocsparse_action_numeric,
                             rocsparse_index_base_zero, upload(vector<char>(room))));
  EXPECT(equals(made_starts, column_starts) && equals(made_rows, rows) && equals(made_values, transposed));

  EXPECT(!rocsparse_dcsrsv_buffer_size(handle, plain, n, filled, shape, a, a_starts, a_places, analysis, &room));
  char* buffer = upload(vector<char>(room));
  EXPECT(!rocsparse_dcsrsv_analysis(handle, plain, n, filled, shape, a, a_starts, a_places, analysis, rocsparse_analysis_policy_force,
                                    rocsparse_solve_policy_auto, buffer));
  EXPECT(!rocsparse_dcsrsv_solve(handle, plain, n, filled, &one, shape, a, a_starts, a_places, analysis, upload(y), solution,
                                 rocsparse_solve_policy_auto, buffer));
  EXPECT(equals(solution, x));

  long kib = resident("librocsparse");
  EXPECT(kib > 0 && kib < 250 << 10);
  printf("sparse results agree, with %ld MiB of the library mapped in\n", kib >> 10);
}
